import { matchesState } from 'xstate';
import type { ActorLogic, AnyActorRef, Snapshot, StateValue } from 'xstate';
import { initialContext } from '../../machines/context.ts';
import type { TurnSnapshot } from '../../machines/turn.ts';
import { objectWith, parseOptions } from '../options.ts';
import type { Agent } from './agent.ts';
import type { TurnEvent } from './events.ts';
import type { Input } from './input.ts';
import type { SendOptions } from './options.ts';
import type { TurnResult } from './result.ts';
import type { Turn } from './turn.ts';

/** The message that an actor of `fromAgent` sends, alone or with `send`'s options. */
export type AgentActorInput = Input | ({ message: Input } & SendOptions);

/** What can be sent to such an actor. Each is the turn's method of that name. */
export type AgentActorEvent =
  | { type: 'stop' }
  | { type: 'steer'; message: Input }
  | { type: 'approve'; callId: string }
  | { type: 'deny'; callId: string; reason?: string };

/** The turn's state and context. Once it is done, `output` is the turn's result. */
export type AgentActorSnapshot = Snapshot<TurnResult> &
  Pick<TurnSnapshot, 'value' | 'context'> & {
    /** Until the message is sent. */
    input: AgentActorInput | undefined;
    matches(state: Parameters<TurnSnapshot['matches']>[0]): boolean;
  };

type OwnEvent = { type: 'turn.changed'; change: object } | { type: 'xstate.stop' };

function matches(this: AgentActorSnapshot, state: StateValue): boolean {
  return matchesState(state, this.value);
}

function pass(event: AgentActorEvent, turn: Turn): void {
  try {
    if (event.type === 'steer') turn.steer(event.message);
    else if (event.type === 'approve') turn.approve(event.callId);
    else if (event.type === 'deny') turn.deny(event.callId, event.reason);
    else if (event.type === 'stop') turn.stop();
  } catch (error) {
    // The error ends the actor, and then nothing could stop its turn.
    turn.stop();
    throw error;
  }
}

/**
 * Actor logic that runs one turn, for `invoke` or `createActor`. Stopping the actor stops the turn, and the turn's
 * events are emitted. An actor that is restored in mid-turn resumes that turn, and doesn't send its message again.
 */
export function fromAgent(
  agent: Agent,
): ActorLogic<AgentActorSnapshot, AgentActorEvent, AgentActorInput, AnyActorRef['system'], TurnEvent> {
  parseOptions('fromAgent', objectWith<Agent>('an agent', 'send', 'resume'), agent);
  const turns = new WeakMap<AnyActorRef, Turn>();
  /** What a restored actor was sent before its turn was found. */
  const early = new WeakMap<AnyActorRef, AgentActorEvent[]>();

  function send(input: AgentActorInput): Turn {
    if (typeof input === 'string' || !('message' in Object(input))) return agent.send(input as Input);
    const { message, ...options } = input as { message: Input };
    return agent.send(message, options);
  }

  const logic: ActorLogic<
    AgentActorSnapshot,
    AgentActorEvent | OwnEvent,
    AgentActorInput,
    AnyActorRef['system'],
    TurnEvent
  > = {
    getInitialSnapshot: (_scope, input) => ({
      status: 'active',
      output: undefined,
      error: undefined,
      value: 'preparing',
      context: initialContext(),
      input: input ?? '',
      matches,
    }),

    start({ status, input }, { self, emit }) {
      const isActive = (): boolean => self.getSnapshot().status === 'active';
      const change = (change: object): void => {
        if (isActive()) self.send({ type: 'turn.changed', change });
      };
      const follow = (turn: Turn | undefined): void => {
        if (!turn)
          throw new Error('fromAgent: the actor was restored in mid-turn, and the agent has no turn to resume');
        if (!isActive()) return turn.stop();
        turns.set(self, turn);
        change({ input: undefined });
        turn.subscribe(({ value, context }) => change({ value, context }));
        turn.on('*', emit);
        turn.on('end', ({ result }) => change({ status: 'done', output: result }));
        for (const event of early.get(self) ?? []) pass(event, turn);
      };
      if (status !== 'active') return;
      if (input !== undefined) follow(send(input));
      else
        void agent
          .resume()
          .then(follow)
          .catch((error: unknown) => change({ status: 'error', error }));
    },

    transition(snapshot, event, { self, defer }) {
      const turn = turns.get(self);
      if (snapshot.status !== 'active') return snapshot;
      if (event.type === 'turn.changed') return { ...snapshot, ...event.change };
      const order = event.type === 'xstate.stop' ? ({ type: 'stop' } as const) : event;
      defer(() => (turn ? pass(order, turn) : early.set(self, [...(early.get(self) ?? []), order])));
      return event.type === 'xstate.stop' ? { ...snapshot, status: 'stopped' } : snapshot;
    },

    getPersistedSnapshot: (snapshot) => ({ ...snapshot, matches: undefined }),
    restoreSnapshot: (persisted) => ({ ...persisted, matches }) as AgentActorSnapshot,
  };
  return logic as never;
}
