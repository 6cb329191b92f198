import { z } from 'zod';
import { stateName } from '../../../machines/state-name.ts';
import type { TurnSnapshot } from '../../../machines/turn.ts';
import { createAgent } from '../../agent/agent.ts';
import type { Agent } from '../../agent/agent.ts';
import type { PendingApproval } from '../../agent/events.ts';
import type { Input } from '../../agent/input.ts';
import type { SendOptions } from '../../agent/options.ts';
import type { TurnResult } from '../../agent/result.ts';
import type { Turn } from '../../agent/turn.ts';
import type { Model } from '../../models/model.ts';
import { functionOption, objectWith, parseOptions } from '../../options.ts';
import { textOf } from '../../messages/blocks.ts';
import { copyJson } from '../../messages/json.ts';
import type { Message } from '../../messages/messages.ts';
import { memoryStore } from '../../stores/memory.ts';
import type { Store } from '../../stores/store.ts';
import { outcomeOf } from '../../tools/outcome.ts';
import { compileSchema } from '../../tools/schema.ts';
import { check, invariants as allInvariants } from '../invariants/check.ts';
import type { Invariants } from '../invariants/evidence.ts';
import type { ScriptedRequest } from '../scripted-wire.ts';
import type { ScriptedResponse } from '../stand-in/script.ts';
import { evidenceOf } from './evidence-of.ts';
import type { StartedCall } from './held-tools.ts';
import { isBlanket, objectionOptions } from './objections.ts';
import type { Objection } from './objections.ts';
import { Process } from './process.ts';
import type { SteppedAgent } from './process.ts';
import { Rig } from './rig.ts';
import {
  failureOptions,
  hookOptions,
  outcomeOptions,
  pauseOptions,
  scriptOptions,
  whenOptions,
} from './step-options.ts';
import type { GivenOutcome, PausePoint, When, WriteFailure } from './step-options.ts';
import { ImpossibleStepError, printStep, take } from './steps.ts';
import type { Step } from './steps.ts';
import type { HookName, Moment, Observation, StateName } from './trace.ts';

/** What `createStepper` takes beside the agent's options. */
export interface StepperOptions {
  /** Default: a new memory store. The store in the agent's own options is never touched. */
  store?: Store;
  /** Puts the host's own layer, such as XML tool mode, around each scripted model. */
  wrapModel?: (model: Model) => Model;
}

const stepperOptions = z.strictObject({
  store: objectWith<Store>('a store', 'claim', 'write', 'history').optional(),
  wrapModel: functionOption<(model: Model) => Model>().optional(),
});

const ANY_OBJECT = { type: 'object' };
const GRACE_MS = 1000;

/** A bound on `finish`, for a turn that would never end. */
const MOST_FINISHING_STEPS = 200;

/** Runs a real agent one step at a time. Each step resolves once nothing more can happen without another. */
export function createStepper(agent: SteppedAgent = {}, options: StepperOptions = {}): Stepper {
  return new Stepper(agent, options);
}

/** An agent that moves only when a step is taken. `createStepper` makes one. */
export class Stepper {
  /** The steps taken so far, as data. */
  readonly steps: Step[] = [];
  readonly #agent: SteppedAgent;
  readonly #rig: Rig;
  readonly #wrapModel: StepperOptions['wrapModel'];
  /** A closed process may still be storing its last words while the next one starts. */
  readonly #processes: Process[] = [];
  #process: Process;
  #busy = false;
  #callIds = 0;

  constructor(agent: SteppedAgent, options: StepperOptions) {
    const { store = memoryStore(), wrapModel } = parseOptions('createStepper', stepperOptions, options);
    this.#agent = agent;
    this.#rig = new Rig(store);
    this.#wrapModel = wrapModel;
    // The wrappers would hide what is wrong with these two.
    const { speech, context } = agent;
    if (speech || context) createAgent({ model: this.#rig.model('scripted', () => {}), speech, context });
    this.#process = this.#boot();
  }

  // What can be read

  /** The agent of the latest process. Between steps, only read from it. */
  get agent(): Agent {
    return this.#process.agent;
  }

  /** The running turn, or else the last to end. A crash leaves none. */
  get turn(): Turn | undefined {
    return this.#process.status === 'crashed' ? undefined : this.#process.turn;
  }

  get snapshot(): TurnSnapshot | undefined {
    return this.turn?.getSnapshot();
  }

  get state(): StateName | undefined {
    return this.snapshot && (stateName(this.snapshot.value) as StateName);
  }

  /** That turn's result, once it has one. */
  get result(): TurnResult | undefined {
    return this.turn && this.#process.results.get(this.turn);
  }

  /** The calls that `settle` can settle, oldest first. Those that were stopped or timed out are among them. */
  get calls(): StartedCall[] {
    return this.#living.flatMap(({ tools }) => [...tools.waiting.keys()]);
  }

  get approvals(): PendingApproval[] {
    return this.turn?.approvals() ?? [];
  }

  get requests(): ScriptedRequest[] {
    return this.trace.flatMap((seen) => (seen.type === 'request' ? [seen.request] : []));
  }

  get posts(): { channel: string | undefined; text: string }[] {
    return this.trace.flatMap((seen) => (seen.type === 'post' ? [{ channel: seen.channel, text: seen.text }] : []));
  }

  get logs(): readonly string[] {
    return this.#rig.logs;
  }

  /** Everything that has happened, in order. */
  get trace(): readonly Observation[] {
    return this.#rig.trace;
  }

  /** What the store holds now. */
  async history(): Promise<Message[]> {
    return copyJson(await this.#rig.store.history(this.#agent.conversation ?? 'main'));
  }

  /** The steps that depend on where things stand, and can be taken now. */
  possible(): string[] {
    const { running, status } = this.#process;
    const named = (step: string, calls: { name: string }[]): string[] => calls.map(({ name }) => `${step}('${name}')`);
    return [
      this.#asking ? ['respond()', 'respondInPart()'] : [],
      named('settle', this.calls),
      this.approvals.map(({ name, external }) => `${external ? 'answer' : 'approve'}('${name}')`),
      named('deny', this.approvals),
      this.#rig.held.length > 0 ? ['release()'] : [],
      this.#rig.clock.timers().length > 0 ? ['advance()'] : [],
      running ? ['stop()'] : [],
      running && status === 'open' ? ['steer()'] : ['resume()'],
      status === 'open' ? ['close()'] : [],
      status === 'crashed' ? [] : ['crash()'],
      'send()',
    ].flat();
  }

  // The host

  /** After a crash or a close, a new process makes the call. */
  send(input: Input, options?: SendOptions): Promise<void> {
    return this.#step(['send', input, options], () => this.#opened().send(input, options));
  }

  /** Continues an unfinished turn, if there is one. After a crash or a close, a new process does. */
  resume(): Promise<void> {
    return this.#step(['resume'], async () => {
      this.#need(this.#process.status !== 'open' || !this.#process.running, 'a turn is running');
      // A recovered output schema is checked out of our sight, so its validator must be loaded already.
      await compileSchema('schema', ANY_OBJECT).check({});
      const process = this.#opened();
      process.see({ type: 'resume' });
      await process.agent.resume();
    });
  }

  steer(input: Input, when?: When): Promise<void> {
    return this.#timed(['steer', input, when], when, (process) => {
      const turn = this.#need(process.status === 'open' && process.running, 'no turn is running');
      turn.steer(input);
      process.see({ type: 'steer', input });
    });
  }

  stop(when?: When): Promise<void> {
    return this.#timed(['stop', when], when, (process) => {
      const turn = this.#need(process.running, 'no turn is running');
      process.see({ type: 'stop', queued: false });
      turn.stop();
    });
  }

  /** Stops the first turn that is waiting behind the running one. */
  stopQueued(): Promise<void> {
    return this.#step(['stopQueued'], () => {
      const turn = this.#need(this.#process.running && this.#process.queued[0], 'no turn is queued');
      this.#process.see({ type: 'stop', queued: true }, turn);
      turn.stop();
    });
  }

  close(when?: When): Promise<void> {
    return this.#closing('close', when);
  }

  /** Closes the agent with `park`. Running tools get one second of the clock. */
  park(when?: When): Promise<void> {
    return this.#closing('park', when);
  }

  /** `call` is a call's id, or a tool's name for its oldest call. */
  approve(call: string): Promise<void> {
    return this.#step(['approve', call], () => {
      const approvals = this.approvals.filter(({ external }) => !external);
      this.turn?.approve(this.#waiting(approvals, call, 'approval'));
    });
  }

  deny(call: string, reason?: string): Promise<void> {
    return this.#step(['deny', call, reason], () => {
      const callId = this.#waiting(this.approvals, call, 'approval');
      this.#process.see({ type: 'deny', callId });
      this.turn?.deny(callId, reason);
    });
  }

  /** Gives the call of an external tool its result. */
  answer(call: string, content: unknown): Promise<void> {
    return this.#step(['answer', call, content], () => {
      const handed = this.approvals.filter(({ external }) => external);
      const callId = this.#waiting(handed, call, 'an answer');
      this.#process.see({ type: 'answer', callId, text: textOf(outcomeOf(content).content) });
      this.turn?.answer(callId, content);
    });
  }

  /** Arranges for a hook, the agent's or a sub-agent's, to throw the `nth` time (default 1) that it is called. */
  failHook(hook: HookName, options?: { nth?: number }): Promise<void> {
    return this.#step(['failHook', hook, options], () => {
      this.#rig.failingHooks.add(hook, parseOptions('stepper.failHook', hookOptions, { hook, ...options }).nth, true);
    });
  }

  // The model and the tools

  /** Answers the open request, or the first sub-agent's that has one, with a response or a failure, or with the rest of one that came in part. */
  respond(script: ScriptedResponse): Promise<void> {
    return this.#step(['respond', script], () => this.#deliver(script));
  }

  /** Delivers some blocks, and leaves the stream open. */
  respondInPart(script: Pick<ScriptedResponse, 'blocks' | 'usage' | 'deltaSize'>): Promise<void> {
    return this.#step(['respondInPart', script], () => this.#deliver({ ...script, end: 'hang' }));
  }

  /** From now on the provider rejects such requests, or all, and answers a diagnosis or a summariser by itself. */
  reject(objection?: Objection): Promise<void> {
    return this.#step(['reject', objection], () => {
      this.#rig.objections.push(parseOptions('stepper.reject', objectionOptions, objection ?? {}));
    });
  }

  /** The provider stops rejecting everything. Its objections to particular things stand. */
  accept(): Promise<void> {
    return this.#step(['accept'], () => {
      this.#rig.objections = this.#rig.objections.filter((objection) => !isBlanket(objection));
    });
  }

  /** Runs the host's tool for one call, until it returns or waits for a call of its own. Or gives the call `outcome`. */
  settle(call: string, outcome?: GivenOutcome): Promise<void> {
    return this.#step(['settle', call, outcome], () => {
      parseOptions('stepper.settle', outcomeOptions, outcome);
      const started = this.#need(pick(this.calls, call), `no call "${call}" has started`);
      for (const { tools } of this.#living) tools.waiting.get(started)?.(outcome);
    });
  }

  // The store, the clock and the process

  /** Arranges for the turn to wait at this point the `nth` time (default 1) that it gets there, until `release`. */
  pauseAt(point: PausePoint, options?: { nth?: number }): Promise<void> {
    return this.#step(['pauseAt', point, options], () => {
      this.#rig.pauses.add(point, parseOptions('stepper.pauseAt', pauseOptions, { point, ...options }).nth, point);
    });
  }

  release(): Promise<void> {
    return this.#step(['release'], () => {
      this.#need(this.#rig.held.length > 0, 'nothing is paused');
      this.#rig.release();
    });
  }

  /** Arranges for a write to fail. The engine's retries wait on the clock. */
  failWrite(failure?: WriteFailure): Promise<void> {
    return this.#step(['failWrite', failure], () => {
      const { at, nth, times = Infinity, landed } = parseOptions('stepper.failWrite', failureOptions, failure ?? {});
      const arrange = (which: number): void => this.#rig.failures.add('write', which, { times, landed });
      if (at) this.#rig.triggers.add(at as Moment, nth, () => arrange(1));
      else arrange(nth);
    });
  }

  /** Another process claims the conversation. */
  takeOver(when?: When): Promise<void> {
    return this.#timed(['takeOver', when], when, () => {
      this.#rig.observe({ type: 'takeOver' }, this.turn?.id);
      void this.#rig.job(() => this.#rig.store.claim(this.#agent.conversation ?? 'main'));
    });
  }

  /** The process dies: no write that the store hasn't applied ever lands, and no tool or timer is heard from again. */
  crash(when?: When): Promise<void> {
    return this.#timed(['crash', when], when, (process) => {
      this.#need(process.status !== 'crashed', 'the agent has crashed');
      for (const each of this.#processes) each.crash();
      this.#rig.release();
    });
  }

  /** After a crash or a close, starts the next process, so that `agent` can be listened to before it does anything. */
  restart(): Promise<void> {
    return this.#step(['restart'], () => void this.#opened());
  }

  /** Moves the clock on by `ms`, or else to the next timer. */
  advance(ms?: number): Promise<void> {
    return this.#step(['advance', ms], () => {
      this.#need(ms !== undefined || this.#rig.clock.timers().length > 0, 'no timer is waiting');
      return this.#rig.clock.advance(ms);
    });
  }

  // The end of a test

  /** Lets every turn end, sends one more message, and throws an `InvariantError` unless each invariant has held. */
  async verify(invariants: Invariants = allInvariants): Promise<void> {
    const { triggers, pauses, failures, failingHooks } = this.#rig;
    const taken = this.steps.length;
    for (const arranged of [triggers, pauses, failures, failingHooks]) arranged.clear();
    if (this.#rig.objections.some(isBlanket)) await this.accept();
    await this.#finish();
    // A process hears that its conversation was taken only when it next writes, which costs it that turn.
    if (this.#process.status === 'open' && this.trace.some(({ type }) => type === 'takeOver')) await this.close();
    await this.send('What happened?');
    await this.#finish();
    this.steps.length = taken;
    await check(invariants, await evidenceOf(this.#rig, this.#agent, this.#wrapModel !== undefined));
  }

  /** It runs none of the host's tools, and approves nothing. */
  async #finish(): Promise<void> {
    for (let count = 0, step; count < MOST_FINISHING_STEPS && (step = this.#nextToFinish()); count++) {
      await take(this, step);
    }
  }

  #nextToFinish(): Step | undefined {
    const [call] = this.calls;
    const [approval] = this.approvals;
    if (this.#rig.held.length > 0) return ['release'];
    if (call) return ['settle', call.callId, { result: 'ok' }];
    if (approval) return ['deny', approval.callId];
    if (this.#asking) return ['respond', { blocks: [`Done (${this.requests.length}).`] }];
    const waits = this.#processes.some(({ status, running, queued }) => status !== 'crashed' && (running ?? queued[0]));
    return waits && this.#rig.clock.timers().length > 0 ? ['advance'] : undefined;
  }

  async #step(step: Step, act: () => void | Promise<void>): Promise<void> {
    if (this.#busy) throw new Error(`stepper.${step[0]}: the step before it has not ended; await each step`);
    this.#busy = true;
    try {
      await act();
      this.steps.push(step);
      await this.#rig.rest();
      for (const each of this.#process.family) each.rested();
    } catch (error) {
      if (!(error instanceof ImpossibleStepError)) throw error;
      const where = this.state ? `The turn is in ${this.state}. ` : '';
      throw new ImpossibleStepError(
        `${printStep(step)}: ${error.message}. ${where}Possible now: ${this.possible().join(', ')}.`,
      );
    } finally {
      this.#busy = false;
    }
  }

  /** A step that is taken now, or from inside a later moment if it is possible then. */
  #timed(step: Step, when: When | undefined, act: (process: Process) => void): Promise<void> {
    return this.#step(step, () => {
      const { at, nth } = parseOptions(`stepper.${step[0]}`, whenOptions, when ?? {});
      if (!at) return act(this.#process);
      this.#rig.triggers.add(at as Moment, nth, () => {
        try {
          act(this.#process);
        } catch (error) {
          if (!(error instanceof ImpossibleStepError)) throw error;
        }
      });
    });
  }

  #closing(type: 'close' | 'park', when: When | undefined): Promise<void> {
    return this.#timed([type, when], when, (process) => {
      this.#need(process.status === 'open', `the agent has ${process.status}`);
      process.see({ type });
      process.status = 'closed';
      void process.agent.close({ park: type === 'park', graceMs: GRACE_MS });
    });
  }

  #need<Value>(value: Value | false | undefined, otherwise: string): Value {
    if (!value) throw new ImpossibleStepError(otherwise);
    return value;
  }

  #waiting(among: PendingApproval[], call: string, what: string): string {
    return this.#need(pick(among, call), `no call "${call}" awaits ${what}`).callId;
  }

  get #living(): Process[] {
    return this.#processes.flatMap(({ status, family }) => (status === 'crashed' ? [] : family));
  }

  get #asking(): Process | undefined {
    return this.#process.family.find(({ request }) => request);
  }

  #deliver(given: ScriptedResponse): void {
    parseOptions('stepper.respond', scriptOptions, given);
    const process = this.#asking ?? this.#process;
    const open = this.#need(process.request, 'no request is open');
    this.#need(!(given.status && open.written), 'the response has begun, so its status has been sent');
    const blocks = (given.blocks ?? []).map((block) =>
      typeof block === 'object' && 'call' in block ? { ...block, id: block.id ?? `call_${++this.#callIds}` } : block,
    );
    const script = { ...given, blocks: (open.written = [...(open.written ?? []), ...blocks]) };
    process.see({ type: 'delivery', request: open.request, script, state: process.state });
    open.answer(script);
  }

  #opened(): Process {
    return this.#process.status === 'open' ? this.#process : (this.#process = this.#boot());
  }

  #boot(): Process {
    const process = new Process(this.#rig, this.#agent, this.#wrapModel);
    this.#processes.push(process);
    return process;
  }
}

function pick<Call extends { callId: string; name: string }>(calls: Call[], idOrName: string): Call | undefined {
  return calls.find(({ callId }) => callId === idOrName) ?? calls.find(({ name }) => name === idOrName);
}
