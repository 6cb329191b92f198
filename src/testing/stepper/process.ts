import { toObserver } from 'xstate';
import type { InspectionEvent } from 'xstate';
import { stateName } from '../../../machines/state-name.ts';
import type { TurnSnapshot } from '../../../machines/turn.ts';
import { createAgent } from '../../agent/agent.ts';
import type { Agent } from '../../agent/agent.ts';
import type { Input } from '../../agent/input.ts';
import type { AgentOptions, Channels, SendOptions } from '../../agent/options.ts';
import type { TurnResult } from '../../agent/result.ts';
import type { Turn } from '../../agent/turn.ts';
import type { Clock } from '../../clock.ts';
import { summarize } from '../../conversation/strategies.ts';
import type { Model } from '../../models/model.ts';
import type { Store } from '../../stores/store.ts';
import type { Answer, ScriptedRequest } from '../scripted-wire.ts';
import type { ScriptedBlock } from '../stand-in/script.ts';
import type { Edge } from './edge.ts';
import { heldHooks } from './held-hooks.ts';
import { heldStore } from './held-store.ts';
import { HeldTools } from './held-tools.ts';
import { isBlanket, objectsTo, REJECTION } from './objections.ts';
import type { Rig } from './rig.ts';
import type { Sighting, StateName } from './trace.ts';

/** A host's own options. The stepper replaces their models, store, clock, logger and `channels.publish`. */
export type SteppedAgent = Partial<AgentOptions>;

/** A request that the model has yet to finish answering, and the blocks that it has written so far. */
export interface OpenRequest {
  request: ScriptedRequest;
  answer: Answer;
  written?: ScriptedBlock[];
}

/** One life of the host, or of a sub-agent's call in it: a real agent, with every way out of it leading to the rig. */
export class Process implements Edge {
  readonly rig: Rig;
  readonly agent: Agent;
  readonly child: string | undefined;
  /** The host's agent and then its sub-agents, which all share this list. */
  readonly family: Process[];
  readonly tools: HeldTools = new HeldTools(this);
  /** Turns that were sent and have not begun. */
  readonly queued: Turn[] = [];
  readonly results = new Map<Turn, TurnResult>();
  status: 'open' | 'closed' | 'crashed' = 'open';
  /** Turns that have begun and have no result. */
  #unfinished: Turn[] = [];
  #latest: Turn | undefined;
  #request: OpenRequest | undefined;
  readonly #machines = new Map<unknown, StateName>();
  /** Its timers, watches and places in line. */
  readonly #held: (() => unknown)[] = [];
  readonly #store: Store;
  readonly #wrapModel: (model: Model) => Model;

  constructor(
    rig: Rig,
    options: SteppedAgent,
    wrapModel = (model: Model): Model => model,
    nested?: { family: Process[]; conversation: string },
  ) {
    this.rig = rig;
    this.child = nested?.conversation;
    this.family = nested?.family ?? [];
    this.family.push(this);
    this.#store = heldStore(this);
    this.#wrapModel = wrapModel;
    const models = new Map<string, Model>();
    const model = (id: string): Model => {
      const made = models.get(id) ?? wrapModel(rig.model(id, (request, answer) => this.#asked(request, answer)));
      models.set(id, made);
      return made;
    };
    // A sub-agent writes through its parent's store, and each write is seen by the one whose conversation it is.
    const write: Store['write'] = (conversation, given) =>
      (this.family.findLast(({ child }) => child === conversation) ?? this).#store.write(conversation, given);
    const log = (line: string): void => {
      if (this.status !== 'crashed') rig.logs.push(line);
    };
    const inspector = toObserver<InspectionEvent>(options.inspect);
    this.agent = createAgent({
      ...options,
      ...this.#contained(options),
      model: model(options.model?.id ?? 'scripted'),
      fallbacks: options.fallbacks?.map(({ id }) => model(id)),
      tools: [options.tools ?? {}].flat().map((tools) => this.tools.wrap(tools)),
      hooks: options.hooks && heldHooks(this, options.hooks, this.tools, model),
      store: { ...this.#store, write },
      clock: this.#clock(),
      logger: { warn: log, error: log },
      inspect: (event) => {
        if (this.status === 'crashed') return;
        if (event.type === '@xstate.snapshot') this.#moved(event.actorRef, event.snapshot as TurnSnapshot);
        inspector.next?.(event);
      },
    });
    this.agent.on('turn', (turn) => this.#began(turn, !!nested || options.speech?.channels !== undefined));
  }

  /** The turn that has begun and has no result yet. */
  get running(): Turn | undefined {
    if (this.status === 'crashed') return undefined;
    // The next turn begins a moment before we hear the last one's result.
    return this.#unfinished.find((turn) => turn.getSnapshot().status === 'active') ?? this.#unfinished[0];
  }

  get turn(): Turn | undefined {
    return this.running ?? this.#latest;
  }

  get state(): StateName | undefined {
    return [...this.#machines.values()].at(-1);
  }

  get request(): OpenRequest | undefined {
    return this.status === 'crashed' || this.#request?.request.closed ? undefined : this.#request;
  }

  see(sighting: Sighting, turn = this.turn): void {
    if (this.status !== 'crashed') this.rig.observe(sighting, turn?.id, this.child);
  }

  spawn(options: SteppedAgent, conversation: string): Agent {
    this.rig.children.set(conversation, options);
    const child = new Process(this.rig, options, this.#wrapModel, { family: this.family, conversation });
    if (this.status === 'crashed') child.status = 'crashed';
    return child.agent;
  }

  async alive(): Promise<void> {
    if (this.status === 'crashed') await new Promise(() => {});
  }

  send(input: Input, options: SendOptions | undefined): void {
    const output = options?.output && this.tools.watched(options.output);
    const turn = this.agent.send(input, output ? { ...options, output } : options);
    this.see({ type: 'send', input }, turn);
    // A signal that has already aborted makes the turn begin, and end, inside `send`.
    if (!this.#unfinished.includes(turn)) this.queued.push(turn);
  }

  crash(): void {
    this.see({ type: 'crash' });
    for (const each of this.family) {
      each.status = 'crashed';
      for (const release of each.#held.splice(0)) release();
    }
  }

  onCrash(release: () => unknown): void {
    this.#held.push(release);
  }

  /** Records what the turn still has under way now that a step has ended. */
  rested(): void {
    const { turn, request } = this;
    const calls = [...this.tools.running].filter(([{ signal }, owner]) => owner === turn?.id && !signal.aborted);
    const live = [...(request ? ['a request'] : []), ...calls.map(([{ name }]) => name)];
    this.see({ type: 'rest', state: turn && (stateName(turn.getSnapshot().value) as StateName), live });
  }

  #began(turn: Turn, postsElsewhere: boolean): void {
    const sent = this.queued.includes(turn);
    if (sent) this.queued.splice(this.queued.indexOf(turn), 1);
    this.#unfinished.push(turn);
    this.see({ type: 'turn', sent }, turn);
    turn.on('*', (event) => {
      if (event.type === 'speech' && !postsElsewhere)
        this.see({ type: 'post', text: event.text, channel: event.channel }, turn);
      this.see({ type: 'event', event }, turn);
    });
    void turn.result.then((result) => {
      this.#unfinished = this.#unfinished.filter((other) => other !== turn);
      this.results.set((this.#latest = turn), result);
      this.see({ type: 'result', result }, turn);
    });
  }

  #moved(actor: unknown, { value, status }: TurnSnapshot): void {
    const state = stateName(value) as StateName;
    const before = this.#machines.get(actor);
    if (status === 'active') this.#machines.set(actor, state);
    else this.#machines.delete(actor);
    if (state === before) return;
    if (before === 'boundary.ready') this.rig.release(before);
    this.see({ type: 'state', state });
  }

  #asked(request: ScriptedRequest, answer: Answer | undefined): void {
    this.#request = answer && { request, answer };
    this.see({ type: 'request', request });
    const { objections } = this.rig;
    if (!answer || objections.length === 0) return;
    if (objections.some((objection) => objectsTo(objection, request))) {
      this.see({ type: 'rejection', blanket: objections.some(isBlanket) });
      answer(REJECTION);
    } else if (this.state !== 'streaming') {
      // A repair's own requests would otherwise use up the responses that a scenario has for its rounds.
      answer({ blocks: ['Noted.'] });
    }
  }

  #clock(): Clock {
    const { clock } = this.rig;
    return {
      now: () => clock.now(),
      after: (ms, callback) => {
        if (this.status === 'crashed') return () => {};
        const cancel = clock.after(ms, callback);
        this.onCrash(cancel);
        return cancel;
      },
    };
  }

  /** The options through which an agent could reach a chat service or another model. */
  #contained({ speech, context }: SteppedAgent): SteppedAgent {
    const publish = async (channel: string, text: string): Promise<void> => {
      this.see({ type: 'post', channel, text });
      await this.alive();
      await this.rig.pause('post');
    };
    const recorded = (real: Channels | undefined): Channels | undefined =>
      real && { resolve: (target) => real.resolve?.(target), publish };
    const channels = speech?.channels;
    return {
      speech: speech && {
        ...speech,
        channels: typeof channels === 'function' ? () => recorded(channels()) : recorded(channels),
      },
      context: context && {
        ...context,
        strategy: (job) =>
          this.rig.job((awaitStep) =>
            (context.strategy ?? summarize())({
              ...job,
              ask: ({ system, prompt }) => awaitStep(job.ask({ system, prompt })),
            }),
          ),
      },
    };
  }
}
