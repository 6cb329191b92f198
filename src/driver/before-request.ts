/** Asks the host's `beforeRequest` what a request should offer. */
import type { RequestChanges } from '../agent/hooks.ts';
import { copyData } from '../messages/data.ts';
import { messageOf } from '../messages/quote.ts';
import { awaited } from './cancellation.ts';
import type { Task } from './cancellation.ts';
import { waitingFor } from './deadlock.ts';
import { allowingOnly, offerFor, readChanges } from './offer.ts';
import type { TurnState } from './turn-state.ts';
import type { Toolbox } from '../tools/toolbox.ts';

/** Throws if the hook does, or if its changes can't be made. */
export function* askHook(turn: TurnState): Task<RequestChanges> {
  const { settings, requests, tally, meter, data, attempt, events } = turn;
  const facts = { ...copyData({ round: tally.rounds, usage: meter.total, data }), signal: attempt.signal };
  let answered = false;
  const work = { turn, isOpen: () => !attempt.cancelled && !answered };
  const asked = Promise.resolve(waitingFor(work, () => settings.hooks.beforeRequest?.(facts)));
  const changes = readChanges(yield* awaited(asked));
  answered = true;
  requests.use(offerFor(settings, changes, requests.offer));
  const changed = Object.entries(changes).flatMap(([name, value]) => (value === undefined ? [] : name));
  if (changed.length > 0) yield events.emit({ type: 'hook', hook: 'beforeRequest', changed });
  return changes;
}

/** The journal has the names that a recovered round was offered. A hook's own tools died with their process. */
export function* recoveredToolbox(turn: TurnState, offered: readonly string[], toRun: boolean): Task<Toolbox> {
  const { settings, requests } = turn;
  const own = settings.toolbox;
  if (!toRun || !settings.hooks.beforeRequest) return allowingOnly(own, offered);
  try {
    yield* askHook(turn);
  } catch (thrown) {
    settings.logger.error(
      `[turnwright] hooks.beforeRequest failed, so no call of the resumed round runs: ${messageOf(thrown)}`,
    );
    return allowingOnly(own, []);
  }
  const { byName, specs } = requests.offer.toolbox;
  return { byName: new Map([...own.byName, ...byName]), specs, allowed: new Set(offered) };
}
