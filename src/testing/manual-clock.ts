import { setImmediate as nextTask } from 'node:timers/promises';
import type { Clock } from '../clock.ts';

/** A clock that moves only when it is told to. Pass it as `createAgent`'s `clock`. */
export interface ManualClock extends Clock {
  /** How long each waiting timer has left, soonest first. */
  timers(): number[];
  /**
   * Moves on by `ms`, or else to the next timer. Timers fire in order, and the promises that one settles run before
   * the next does, so a timer that they set fires too if it falls in time.
   */
  advance(ms?: number): Promise<void>;
}

/** Makes a clock for tests. `rest` waits for all that a timer set off: by default, one turn of the event loop. */
export function manualClock(rest: () => Promise<unknown> = nextTask): ManualClock {
  let now = 0;
  let timers: { due: number; callback: () => void }[] = [];
  return {
    now: () => now,
    after(ms, callback) {
      // Whole milliseconds, or a timer that is set for a rounding error would come due for ever without time passing.
      const timer = { due: now + Math.max(Math.ceil(ms), 0), callback };
      timers.splice(timers.findLastIndex(({ due }) => due <= timer.due) + 1, 0, timer);
      return () => void (timers = timers.filter((other) => other !== timer));
    },
    timers: () => timers.map(({ due }) => due - now),
    async advance(ms) {
      if (ms !== undefined && !(Number.isFinite(ms) && ms >= 0)) {
        throw new TypeError('clock.advance: expected a finite number of milliseconds, 0 or more');
      }
      await rest();
      const until = ms === undefined ? timers[0]?.due : now + ms;
      if (until === undefined) throw new Error('clock.advance: no timer is waiting');
      for (let timer; (timer = timers[0]) && timer.due <= until;) {
        timers.shift();
        now = timer.due;
        timer.callback();
        await rest();
      }
      now = Math.max(now, until);
    },
  };
}
