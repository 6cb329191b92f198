import { cutOffCause } from '../../machines/endings.ts';
import type { Settings } from '../agent/settings.ts';
import { LiveContext } from '../conversation/live-context.ts';
import { callsOf } from '../messages/blocks.ts';
import type { ResponseBlock, ToolCall } from '../messages/blocks.ts';
import type { ResponseStop, Usage } from '../messages/draft.ts';
import type { Message } from '../messages/messages.ts';
import { untrusted } from '../messages/response.ts';
import { Draft } from './draft.ts';
import { WatchedSession } from './session.ts';

/** One response, of which nothing has run or been stored. */
export interface Inference {
  content: ResponseBlock[];
  /** Each can go straight to `agent.callTool`. Every call of a response that didn't end cleanly is marked. */
  calls: ToolCall[];
  stop: ResponseStop;
  providerStop: string;
  usage: Usage;
}

/** For hosts that run the loop themselves: one request that runs nothing. */
export async function infer(settings: Settings, extra: Message[], signal: AbortSignal): Promise<Inference> {
  const { store, conversation, model } = settings;
  const context = new LiveContext();
  await context.catchUp(store, conversation, await store.peek(conversation));
  context.append(extra);
  if (context.messages.at(-1)?.role !== 'user') {
    throw new TypeError('agent.infer: input: a message is needed, since the history has none to answer');
  }
  signal.throwIfAborted();
  const { name, system, toolbox } = settings;
  const view = context.view({ model, system, tools: toolbox.specs });
  const session = new WatchedSession(settings, model, { name, system, tools: view.tools, messages: view.messages });
  const close = (): void => session.close();
  signal.addEventListener('abort', close);
  try {
    const draft = new Draft();
    const end = await session.ask(draft);
    const { blocks, stop, providerStop, openBlock } = session.response(
      draft,
      end,
      (id) => context.from > 0 || context.callIds.has(id),
    );
    // No machine stands between these calls and the gate, so the calls themselves must say that they can't be trusted.
    const whole = stop !== 'refusal' && !cutOffCause({ stop, openBlock });
    const content = whole ? blocks : blocks.map((block) => (block.type === 'tool_use' ? untrusted(block) : block));
    return { content, calls: callsOf(content), stop, providerStop, usage: draft.takeCounts() };
  } catch (error) {
    signal.throwIfAborted();
    throw error;
  } finally {
    signal.removeEventListener('abort', close);
    close();
  }
}
