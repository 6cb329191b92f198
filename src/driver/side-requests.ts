/** The requests that are no part of the conversation: a summariser's, and a diagnosis's. */
import type { Settings } from '../agent/settings.ts';
import type { StrategyJob } from '../conversation/strategies.ts';
import { segmentsOf } from '../messages/blocks.ts';
import { copyData } from '../messages/data.ts';
import { isAboutRequest } from '../messages/draft.ts';
import type { Usage } from '../messages/draft.ts';
import type { Message } from '../messages/messages.ts';
import { messageOf } from '../messages/quote.ts';
import { ModelError } from '../models/model-error.ts';
import type { Model, ModelContext, ResponseEnd } from '../models/model.ts';
import { Draft } from './draft.ts';
import { WatchedSession } from './session.ts';

export interface SideScope {
  settings: Settings;
  signal: AbortSignal;
  /** Hears of each request's tokens, whatever came of it. */
  count: (usage: Usage, model: Model, ending: { durationMs: number; error?: Error }) => void;
}

export function plainMessage(text: string): Message {
  return { role: 'user', kind: 'input', content: [{ type: 'text', text: text.toWellFormed() }] };
}

async function request(
  { settings, signal, count }: SideScope,
  model: Model,
  context: Omit<ModelContext, 'name'>,
  onDelta?: (session: WatchedSession) => void,
): Promise<{ end: ResponseEnd; draft: Draft }> {
  signal.throwIfAborted();
  const session = new WatchedSession(settings, model, { name: settings.name, ...context });
  const draft = new Draft(() => onDelta?.(session));
  const close = (): void => session.close();
  signal.addEventListener('abort', close);
  const began = performance.now();
  let error: Error | undefined;
  try {
    return { end: await session.ask(draft), draft };
  } catch (thrown) {
    // One that was closed at its first word has not failed.
    if (!onDelta || draft.blocks.length === 0) error = thrown as Error;
    throw thrown;
  } finally {
    signal.removeEventListener('abort', close);
    close();
    count(draft.takeCounts(), model, { durationMs: performance.now() - began, ...(error && { error }) });
  }
}

/** Runs the context strategy, or rejects with a `ModelError`. The agent's own model gets `tries` for its first success. */
export async function summaryOf(
  scope: SideScope,
  own: Model,
  messages: readonly Message[],
  tries: number,
): Promise<string | undefined> {
  let left = tries;
  if (left === 0) return undefined;
  const { settings, signal } = scope;
  const ask: StrategyJob['ask'] = async ({ system, prompt, model = own }) => {
    if (model === own && left-- <= 0) throw new ModelError('fatal', 'No summary could be had');
    const text = await answer(scope, model, system, prompt);
    left = Infinity;
    return text;
  };
  try {
    return await settings.context?.strategy({ messages: copyData(messages), signal, ask });
  } catch (error) {
    if (error instanceof ModelError) throw error;
    throw new ModelError('fatal', 'The context strategy failed', { detail: messageOf(error) });
  }
}

/** Rejects unless the answer is whole. */
async function answer(scope: SideScope, model: Model, system: string, prompt: string): Promise<string> {
  const { end, draft } = await request(scope, model, { system, tools: [], messages: [plainMessage(prompt)] });
  const text = segmentsOf(draft.blocks).join('\n');
  if (end.stop === 'clean' && text) return text;
  throw new ModelError('rejected', 'The summary did not arrive whole', { detail: end.providerStop });
}

/** Whether the provider takes a request. Nobody reads its answer, so it is closed at the first word. */
export async function isAccepted(
  scope: SideScope,
  model: Model,
  context: Omit<ModelContext, 'name'>,
): Promise<boolean> {
  let began = false;
  try {
    await request(scope, model, context, (session) => ((began = true), session.close()));
    return true;
  } catch (error) {
    scope.signal.throwIfAborted();
    const { failure } = error as ModelError;
    if (began || failure === 'bad_call') return true;
    if (!isAboutRequest(failure)) throw error;
    return false;
  }
}
