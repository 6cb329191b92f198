/** For hosts that run the loop themselves: one request that runs nothing, and one call through the gate. */
import { randomUUID } from 'node:crypto';
import { callsOf } from '../messages/blocks.ts';
import type { ResponseBlock, ToolCall } from '../messages/blocks.ts';
import type { ResponseStop, Usage } from '../messages/draft.ts';
import type { Message } from '../messages/messages.ts';
import { turnOverRefusal } from '../messages/texts/refusals.ts';
import { untrusted } from '../messages/response.ts';
import { toCall, toCallResult } from '../tools/call-request.ts';
import { judge } from '../tools/gate.ts';
import { refused } from '../tools/outcome.ts';
import type { Outcome } from '../tools/outcome.ts';
import { runTool } from '../tools/run.ts';
import type { CallResult } from '../tools/tool.ts';
import { Draft } from '../driver/draft.ts';
import { Exchange, freshCallId } from '../driver/session.ts';
import { atMost } from '../driver/limit.ts';
import type { Settings } from './settings.ts';
import { announceOutcome, announceStart } from '../driver/tool-events.ts';
import type { Audience } from '../driver/tool-events.ts';
import { Transcript } from '../conversation/live-context.ts';

/** One response, of which nothing has run or been stored. */
export interface Inference {
  content: ResponseBlock[];
  /** Each can go straight to `agent.callTool`. Every call of a response that didn't end cleanly is marked. */
  calls: ToolCall[];
  stop: ResponseStop;
  providerStop: string;
  usage: Usage;
}

export async function infer(settings: Settings, extra: Message[], signal: AbortSignal): Promise<Inference> {
  const { store, conversation, model } = settings;
  const transcript = new Transcript();
  await transcript.catchUp(store, conversation, await store.peek(conversation));
  transcript.append(extra);
  if (transcript.messages.at(-1)?.role !== 'user') {
    throw new TypeError('agent.infer: input: a message is needed, since the history has none to answer');
  }
  signal.throwIfAborted();
  const exchange = Exchange.over(settings, model, transcript);
  const close = (): void => exchange.close();
  signal.addEventListener('abort', close);
  try {
    const draft = new Draft();
    const end = await exchange.ask(draft);
    const { blocks, stop, providerStop, openBlock } = exchange.response(
      draft,
      end,
      (id) => transcript.from > 0 || transcript.callIds.has(id),
    );
    // No machine stands between these calls and the gate, so the calls themselves must say that they can't be trusted.
    const whole = (stop === 'clean' || stop === 'pause') && !openBlock;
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

interface HostCall {
  call: ToolCall;
  parent?: string;
  approved: boolean;
  insideScript?: boolean;
  signal: AbortSignal;
}

const NOBODY_TO_ASK = { approved: false, reason: 'It needs approval, and none was given.' };

export async function callByHand(settings: Settings, events: Audience, subject: HostCall): Promise<CallResult> {
  const { toolbox, clock } = settings;
  const { call, approved, insideScript = false, signal } = subject;
  let verdict = await judge(toolbox, call, approved ? { decision: { approved } } : {});
  if (verdict.refusal === undefined && verdict.shown !== undefined)
    verdict = await judge(toolbox, call, { decision: NOBODY_TO_ASK });
  const pass = signal.aborted ? { refusal: turnOverRefusal(call.name) } : verdict;

  let abort = (): void => {};
  const failed = new AbortController();
  // No machine schedules the calls that it makes, and one at a time is within every limit.
  const inOrder = atMost<CallResult>(1);
  const outcome = await new Promise<Outcome>((report) => {
    if (pass.refusal !== undefined) return report(refused(pass.refusal));
    announceStart(events, subject);
    void runTool(pass, {
      name: call.name,
      clock,
      callId: call.id,
      key: `${randomUUID()}:${call.id}`,
      insideScript,
      savedResult: settings.savedResult,
      report,
      // Approving one call doesn't approve the calls that it makes.
      callTool: (request, input) => {
        const nested: HostCall = {
          call: toCall(freshCallId(), request, input),
          parent: call.id,
          approved: false,
          insideScript: insideScript || pass.tool.role === 'script',
          signal: AbortSignal.any([signal, failed.signal]),
        };
        return inOrder(() => callByHand(settings, events, nested));
      },
      track: (running) => signal.addEventListener('abort', (abort = () => running.abort())),
    });
  });
  signal.removeEventListener('abort', abort);
  if (outcome.isError) failed.abort();
  announceOutcome(events, subject, outcome);
  return toCallResult(outcome);
}
