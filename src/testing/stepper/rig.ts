import { setImmediate as nextTask } from 'node:timers/promises';
import type { Store } from '../../stores/store.ts';
import type { Tools } from '../../tools/toolbox.ts';
import { manualClock } from '../manual-clock.ts';
import { scriptedWire } from '../scripted-wire.ts';
import type { Objection } from './objections.ts';
import type { SteppedAgent } from './process.ts';
import type { PausePoint } from './step-options.ts';
import { momentOf } from './trace.ts';
import type { HookName, Moment, Observation, Sighting } from './trace.ts';

/** Things that each wait for the nth time that their key comes up. */
class Countdowns<Key, Value> {
  #waiting: { key: Key; left: number; value: Value }[] = [];

  add(key: Key, nth: number, value: Value): void {
    this.#waiting.push({ key, left: nth, value });
  }

  /** Counts one occurrence, and hands over what was waiting for it. */
  due(...keys: (Key | undefined)[]): Value[] {
    const due = this.#waiting.filter((each) => keys.includes(each.key) && --each.left === 0);
    this.#waiting = this.#waiting.filter(({ left }) => left > 0);
    return due.map(({ value }) => value);
  }

  clear(): void {
    this.#waiting = [];
  }
}

/** Marks a promise as one that only a later step can settle. */
export type AwaitStep = <Value>(promise: Promise<Value>) => Promise<Value>;

/** All that outlives a crash: the store, the clock, the provider, the trace, and what has been arranged to happen. */
export class Rig {
  readonly store: Store;
  readonly clock = manualClock(() => this.rest());
  readonly model = scriptedWire();
  readonly trace: Observation[] = [];
  readonly logs: string[] = [];
  readonly triggers = new Countdowns<Moment, () => void>();
  readonly pauses = new Countdowns<PausePoint, PausePoint>();
  readonly failures = new Countdowns<'write', { times: number; landed: boolean }>();
  readonly failingHooks = new Countdowns<HookName, true>();
  /** The options of each sub-agent that was called, by its conversation. */
  readonly children = new Map<string, SteppedAgent>();
  /** The tools that hooks have brought, by the sub-agent's conversation if it was a sub-agent's hook. */
  readonly brought = new Map<string | undefined, Tools>();
  objections: Objection[] = [];
  held: { point: PausePoint; release: () => void }[] = [];
  readonly #jobs = new Set<{ awaitedSteps: number }>();
  #wake = (): void => {};

  constructor(store: Store) {
    this.store = store;
  }

  observe(sighting: Sighting, turn: string | undefined, child?: string): void {
    this.trace.push(Object.assign(sighting, { index: this.trace.length, turn }, child && { child }));
    for (const act of this.triggers.due(momentOf(sighting))) act();
  }

  /** Waits for `release` if a pause is due at any of these points. */
  async pause(...points: (PausePoint | undefined)[]): Promise<void> {
    const [point] = this.pauses.due(...points);
    if (point) await new Promise<void>((release) => this.held.push({ point, release }));
  }

  release(only?: PausePoint): void {
    const released = this.held.filter(({ point }) => point === (only ?? point));
    this.held = this.held.filter((hold) => !released.includes(hold));
    for (const { release } of released) release();
  }

  /** Runs the host's own code, which may take real time. No step ends while it has anything to do. */
  async job<Value>(run: (awaitStep: AwaitStep) => Value | Promise<Value>): Promise<Value> {
    const job = { awaitedSteps: 0 };
    this.#jobs.add(job);
    try {
      return await run((promise) => {
        job.awaitedSteps++;
        this.#wake();
        return promise.finally(() => job.awaitedSteps--);
      });
    } finally {
      this.#jobs.delete(job);
      this.#wake();
    }
  }

  /** Resolves once nothing more can happen without another step. */
  async rest(): Promise<void> {
    for (let seen = -1; seen !== this.trace.length;) {
      seen = this.trace.length;
      await nextTask();
      while ([...this.#jobs].some(({ awaitedSteps }) => awaitedSteps === 0)) {
        await new Promise<void>((wake) => (this.#wake = wake));
        await nextTask();
        seen = -1;
      }
    }
  }
}
