/** Puts one call to the host's `beforeCall`, and one result to its `afterCall`. */
import { copyData } from '../messages/data.ts';
import { isJsonObject } from '../messages/json.ts';
import { messageOf } from '../messages/quote.ts';
import { hookFailedText } from '../messages/texts/results.ts';
import type { Judging, Ruling } from '../tools/gate.ts';
import { outcomeOf, valueOf } from '../tools/outcome.ts';
import type { Outcome } from '../tools/outcome.ts';
import type { CallScope } from './call-scope.ts';
import type { CallRecord } from './round.ts';

/** A result, and the value that it was made from. */
export interface Returned {
  outcome: Outcome;
  output?: unknown;
}

export function judging({ settings, data, events, attempt }: CallScope, record: CallRecord): Judging {
  const { beforeCall } = settings.hooks;
  if (!beforeCall) return { data };
  const { id: callId, name } = record.call;
  const rule = async (input: unknown): Promise<Ruling> => {
    const { signal } = attempt;
    // The schema may have taken its time.
    signal.throwIfAborted();
    const ruling = asRuling(
      await beforeCall({ name, input, callId, parent: record.parent, data: copyData(data), signal }),
    );
    const decision = typeof ruling === 'object' ? 'deny' : ruling;
    if (decision && !signal.aborted) events.emit({ type: 'hook', hook: 'beforeCall', callId, decision });
    return ruling;
  };
  return { data, rule };
}

/** Anything else may be a mistaken way of saying no, so it refuses the call. */
function asRuling(given: unknown): Ruling {
  if (given === undefined || given === 'allow' || given === 'ask') return given;
  if (isJsonObject(given) && typeof given.deny === 'string') return { deny: given.deny };
  throw new TypeError("hooks.beforeCall must return 'allow', 'ask', { deny: reason } or undefined");
}

/** A result as `afterCall` leaves it. Only its content can change. Never rejects. */
export async function reviewed(
  { settings, data }: CallScope,
  { call: { id: callId, name, input } }: CallRecord,
  { outcome, output }: Returned,
): Promise<Returned> {
  try {
    const facts = { name, callId, input, content: outcome.content, isError: outcome.isError === true, data };
    const replacement = await settings.hooks.afterCall?.(copyData(facts));
    if (replacement === undefined) return { outcome, output };
    return { outcome: { ...outcome, content: outcomeOf(replacement).content }, output: valueOf(replacement) };
  } catch (error) {
    settings.logger.error(`[turnwright] hooks.afterCall threw: ${messageOf(error)}`);
    return { outcome: { ...outcome, content: hookFailedText(name) } };
  }
}
