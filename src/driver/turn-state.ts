import type { TurnMachineEvent } from '../../machines/events.ts';
import type { TurnEvent } from '../agent/events.ts';
import type { TurnResult } from '../agent/result.ts';
import type { Settings } from '../agent/settings.ts';
import type { Emitter } from '../callbacks.ts';
import type { Conversation } from '../conversation/conversation.ts';
import type { PendingMessage } from '../conversation/inbox.ts';
import type { Usage } from '../messages/draft.ts';
import type { Model } from '../models/model.ts';
import type { Checked, CompiledSchema } from '../tools/schema.ts';
import type { CallScope } from './call-scope.ts';
import type { Calls } from './calls.ts';
import type { Requests } from './model.ts';
import type { Poster } from './posts.ts';

/** A turn's place at the front of its agent's queue. */
export interface Place {
  /** Resolves, once the conversation is ours, to the messages that begin the turn. To nothing if the turn has lost its place. */
  readonly ready: Promise<PendingMessage[] | undefined>;
  /** The turn's steers: those that still wait for a round, or those that a stop silenced. */
  steers(mode: 'steer' | 'silent'): PendingMessage[];
  /** A stop has come, so no steer that waits may start a turn. */
  stopped(): void;
  /** The result resolves once this has, by when the next in line can have the conversation. */
  leave(): Promise<unknown> | undefined;
}

/** The place of a turn that is not at the front of the queue: one that is wound up, or is turned away. */
export function borrowedPlace(ready: Place['ready']): Place {
  return { ready, steers: () => [], stopped() {}, leave: () => undefined };
}

/** All that one turn holds outside its machine, which is what its commands work on. */
export interface TurnState extends CallScope {
  readonly settings: Settings;
  readonly conversation: Conversation;
  readonly events: Emitter<TurnEvent>;
  /** The id of the turn that it follows from, or its own. */
  readonly origin: string;
  readonly channel: string | undefined;
  /** The schema of the answer that the host asked for. */
  readonly output: CompiledSchema | undefined;
  readonly requests: Requests;
  readonly poster: Poster;
  /** Undefined for a turn that ended before its place came, and so must not touch the conversation. */
  readonly place: Place | undefined;
  /** Where in the history the turn began. */
  position: number;
  /** The calls of the open round, if there is one. */
  open: Calls | undefined;
  /** What the result will say. */
  readonly tally: Pick<TurnResult, 'rounds' | 'providerStop' | 'dropped' | 'refusalCategory'> & {
    /** The latest round's words, checked against `output`. */
    answer?: Checked;
    /** The wake-up that a committed result asked for. */
    wakeInSeconds?: number;
  };
  send(event: TurnMachineEvent): void;
}

export function openCalls({ open }: TurnState): Calls {
  if (!open) throw new Error('No round is open');
  return open;
}

/** Counts one request's tokens. */
export function charge(
  { meter, events, queue }: TurnState,
  { provider, id: model }: Model,
  usage: Usage,
  purpose: 'turn' | 'summary' | 'diagnosis',
  ending?: { durationMs: number; error?: Error },
): void {
  // A request that a stop cut short can be heard from after the turn's end.
  if (!queue) return;
  meter.add(model, usage);
  events.emit({ type: 'usage', provider, model, usage, purpose, ...ending });
}
