import type { TurnSnapshot } from '../../../machines/turn.ts';
import type { TurnEvent } from '../../agent/events.ts';
import type { Input } from '../../agent/input.ts';
import type { TurnResult } from '../../agent/result.ts';
import type { Write } from '../../stores/store.ts';
import type { ScriptedRequest } from '../scripted-wire.ts';
import type { ScriptedResponse } from '../stand-in/script.ts';

/** A state of the machine, as `stateName` writes it. */
export type StateName = Extract<TurnSnapshot['value'], string> | 'boundary.ready' | 'boundary.committing';

/** What the stepper saw, at the edges of the engine. */
export type Sighting =
  /** The host sent or steered a message. */
  | { type: 'send' | 'steer'; input: Input }
  | { type: 'stop'; queued: boolean }
  | { type: 'close' | 'park' | 'crash' | 'resume' | 'takeOver' }
  /** A turn began. `sent` is false for one that the engine started or recovered. */
  | { type: 'turn'; sent: boolean }
  | { type: 'state'; state: StateName }
  | { type: 'event'; event: TurnEvent }
  | { type: 'result'; result: TurnResult }
  | { type: 'request'; request: ScriptedRequest }
  /** That request met an objection. A `blanket` one rejects everything. */
  | { type: 'rejection'; blanket: boolean }
  /** All that the model has now written in answer to a request, each call with an id. */
  | { type: 'delivery'; request: ScriptedRequest; script: ScriptedResponse; state: StateName | undefined }
  /** A tool called another. */
  | { type: 'call'; parent: string; name: string; input: unknown }
  /** A tool was entered. `input` is what it got, and `given` is what its schema made that from. */
  | { type: 'run'; callId: string; name: string; input: unknown; given: unknown }
  /** A tool returned, in time or not. `text` is the text of its result. */
  | { type: 'returned'; callId: string; text: string }
  /** A hook is about to be called. */
  | { type: HookName }
  /** `afterCall` has returned or thrown. `text` is the text of the result that it left. */
  | { type: 'reviewed'; callId: string; text: string }
  /** The host answered or denied a call. `callId` is the one that it was shown. */
  | { type: 'answer'; callId: string; text: string }
  | { type: 'deny'; callId: string }
  /** `channels.publish` was called, or where there are no channels, a `speech` event came. */
  | { type: 'post'; text: string; channel: string | undefined }
  /** The engine began a write. Its retries are not listed. */
  | { type: 'write'; write: Write; state: StateName | undefined }
  | { type: 'written' | 'writeFailed'; write: Write }
  /** A step has ended. `live` names the turn's open request and each tool whose signal has not aborted. */
  | { type: 'rest'; state: StateName | undefined; live: string[] };

/** One entry of a stepper's trace, with its place there, its turn's id and, if it is a sub-agent's, its conversation. */
export type Observation = Sighting & { index: number; turn: string | undefined; child?: string };

export const HOOKS = ['beforeRequest', 'beforeCall', 'afterCall'] as const;

export type HookName = (typeof HOOKS)[number];

const EDGES = ['request', 'run', 'post', 'write', 'written', ...HOOKS] as const satisfies Sighting['type'][];
const EVENTS = [
  'text',
  'thinking',
  'response',
  'retry',
  'approval',
  'tool:started',
  'tool:completed',
  'tool:failed',
  'speech',
  'thought',
  'stored',
] as const satisfies TurnEvent['type'][];

export const MOMENTS_BESIDE_STATES: readonly string[] = [...EDGES, ...EVENTS];

/** An instant inside a step: a state is entered, a listener hears an event, or the engine reaches one of its edges. */
export type Moment = StateName | (typeof EVENTS)[number] | (typeof EDGES)[number];

export function momentOf(sighting: Sighting): Moment | undefined {
  if (sighting.type === 'state') return sighting.state;
  const name = sighting.type === 'event' ? sighting.event.type : sighting.type;
  return MOMENTS_BESIDE_STATES.includes(name) ? (name as Moment) : undefined;
}
