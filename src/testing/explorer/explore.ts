import { createHash } from 'node:crypto';
import { z } from 'zod';
import type { Model } from '../../models/model.ts';
import { functionOption, parseOptions } from '../../options.ts';
import { isJsonObject } from '../../messages/json.ts';
import type { Store } from '../../stores/store.ts';
import { InvariantError } from '../invariants/check.ts';
import { toolNamed } from '../invariants/evidence.ts';
import type { Invariant, Invariants } from '../invariants/evidence.ts';
import type { SteppedAgent } from '../stepper/process.ts';
import { createStepper } from '../stepper/stepper.ts';
import type { Stepper } from '../stepper/stepper.ts';
import { ImpossibleStepError, printStep, take } from '../stepper/steps.ts';
import type { Step } from '../stepper/steps.ts';
import { momentOf } from '../stepper/trace.ts';
import { FAULTS, injectionsInto, withInjections } from './injections.ts';
import type { Fault, Injection, PlayedStep } from './injections.ts';
import { shrink } from './shrink.ts';

/** What `explore` takes. */
export interface ExploreOptions {
  /** The agent's options, or a function that makes them afresh for each run. */
  agent: SteppedAgent | (() => SteppedAgent);
  /** The turn as it goes when nothing goes wrong. It is called once, and the steps that it took are replayed. */
  scenario: (stepper: Stepper) => Promise<void>;
  /** Default: `invariants`. */
  invariants?: Invariants;
  /** Default: every kind. */
  faults?: readonly Fault[];
  /** How many runs inject two to four faults together, after each has been injected alone. Default 100. */
  combinations?: number;
  /** Chooses those combinations. Default 1. */
  seed?: number;
  /** Makes an empty store for each run, which closes it. Default: a memory store. */
  createStore?: () => Store | Promise<Store>;
  wrapModel?: (model: Model) => Model;
}

/** What `explore` tried, when every invariant held. */
export interface Exploration {
  runs: number;
  /** How many places each kind of fault was injected at. */
  injected: Partial<Record<Fault, number>>;
}

/** One broken invariant, and the shortest path to it that was found. */
export interface Counterexample {
  invariant: string;
  message: string;
  steps: Step[];
  /** Those steps, to paste into a test that has a `stepper`. */
  code: string;
}

/** An invariant broke. It has one counterexample for each that did. */
export class ExplorationError extends Error {
  override readonly name = 'ExplorationError';
  readonly counterexamples: Counterexample[];

  constructor(counterexamples: Counterexample[]) {
    super(counterexamples.map(({ message, code }) => `${message}\n\n${code}`).join('\n\n'));
    this.counterexamples = counterexamples;
  }
}

const exploreOptions = z.strictObject({
  agent: z.custom<ExploreOptions['agent']>(
    (value) => isJsonObject(value) || typeof value === 'function',
    "expected an agent's options, or a function that returns them",
  ),
  scenario: functionOption<ExploreOptions['scenario']>(),
  invariants: z.record(z.string(), functionOption<Invariant>()).optional(),
  faults: z.array(z.enum(FAULTS)).default([...FAULTS]),
  combinations: z.int().nonnegative().default(100),
  seed: z.int().default(1),
  createStore: functionOption<NonNullable<ExploreOptions['createStore']>>().optional(),
  wrapModel: functionOption<(model: Model) => Model>().optional(),
});

type Settings = z.output<typeof exploreOptions>;

/** Replays a scenario with a fault at every point of it. Rejects with an `ExplorationError` if an invariant breaks. */
export async function explore(options: ExploreOptions): Promise<Exploration> {
  const settings = parseOptions('explore', exploreOptions, options);
  const steps = await withStepper(settings, async (stepper) => {
    await settings.scenario(stepper);
    return stepper.steps;
  });
  if (steps.length === 0) throw new TypeError('explore: scenario: it took no steps');
  const injections = injectionsInto(await observe(settings, steps)).filter(({ fault }) =>
    settings.faults.includes(fault),
  );
  const plans = [[], ...injections.map((injection) => [injection]), ...combine(injections, settings)];

  const shortest = new Map<string, Counterexample>();
  for (const plan of plans) {
    const found = await run(settings, withInjections(steps, plan));
    if (!found || found.steps.length >= (shortest.get(found.invariant)?.steps.length ?? Infinity)) continue;
    shortest.set(found.invariant, found);
  }
  if (shortest.size > 0) throw new ExplorationError(await shrinkEach(settings, shortest.values()));

  const injected: Exploration['injected'] = {};
  for (const { fault } of injections) injected[fault] = (injected[fault] ?? 0) + 1;
  return { runs: plans.length, injected };
}

async function withStepper<Value>(
  { agent, createStore, wrapModel }: Settings,
  use: (stepper: Stepper, agent: SteppedAgent) => Promise<Value>,
): Promise<Value> {
  const store = await createStore?.();
  const options = typeof agent === 'function' ? agent() : agent;
  try {
    return await use(createStepper(options, { store, wrapModel }), options);
  } finally {
    await store?.close();
  }
}

function observe(settings: Settings, steps: readonly Step[]): Promise<PlayedStep[]> {
  return withStepper(settings, async (stepper, agent) => {
    const played: PlayedStep[] = [];
    for (const step of steps) {
      const start = stepper.trace.length;
      await take(stepper, step);
      const trace = stepper.trace.slice(start);
      played.push({
        step,
        moments: trace.flatMap((seen) => momentOf(seen) ?? []),
        requests: trace.flatMap((seen) => (seen.type === 'request' ? seen.request : [])),
        running: stepper.calls.map(({ name }) => ({ name, timeoutMs: toolNamed({ agent }, name)?.timeoutMs })),
      });
    }
    return played;
  });
}

/** A fault can make the scenario's later steps impossible. Those are passed over. */
function run(settings: Settings, path: readonly Step[]): Promise<Counterexample | undefined> {
  return withStepper(settings, async (stepper) => {
    for (const step of path) await take(stepper, step).catch(only(ImpossibleStepError));
    const broken = await stepper.verify(settings.invariants).catch(only(InvariantError));
    if (!broken) return undefined;
    const { steps } = stepper;
    const last = settings.invariants ? 'stepper.verify(invariants)' : 'stepper.verify()';
    const code = [...steps.map(printStep), last].map((line) => `await ${line};`).join('\n');
    return { invariant: broken.invariant, message: broken.message, steps, code };
  });
}

function only<Caught>(kind: new (...args: never[]) => Caught): (error: unknown) => Caught {
  return (error) => {
    if (error instanceof kind) return error;
    throw error;
  };
}

async function shrinkEach(settings: Settings, found: Iterable<Counterexample>): Promise<Counterexample[]> {
  const shrunk: Counterexample[] = [];
  for (const counterexample of found) {
    const failing = async (steps: Step[]): Promise<Counterexample | undefined> => {
      const again = await run(settings, steps);
      return again?.invariant === counterexample.invariant ? again : undefined;
    };
    shrunk.push(await shrink(counterexample, failing));
  }
  return shrunk;
}

/** Each draw picks a kind of fault first, so that the kinds with few places aren't crowded out. */
function combine(injections: readonly Injection[], { combinations, seed }: Settings): Injection[][] {
  const kinds = FAULTS.map((kind) => injections.filter(({ fault }) => fault === kind)).filter(({ length }) => length);
  return Array.from({ length: kinds.length > 0 ? combinations : 0 }, (_, index) => {
    const dice = createHash('sha256').update(`${seed}:${index}`).digest();
    let rolls = 0;
    const roll = (sides: number): number => dice.readUInt16BE(2 * rolls++) % sides;
    return Array.from({ length: 2 + roll(3) }).flatMap(() => {
      const kind = kinds[roll(kinds.length)] ?? [];
      return kind[roll(kind.length)] ?? [];
    });
  });
}
