/**
 * The journal is what a turn writes before it acts, so that another process can finish it.
 *
 * It holds facts, never snapshots, so the charts can change freely: recovery feeds the facts to a new machine, which
 * passes them through the same guards. Each fact is written before what it announces begins, and writes land in order
 * with no gap. So what the journal lacks has not happened, and what it holds may have.
 *
 * A fact is removed by the very write that makes it needless. A commit clears its round as it appends it to the
 * history, storing a message clears that message, and a turn's last write clears the rest. So nothing is ever both
 * stored and pending, or neither.
 *
 * The facts are a stored format: a change that an older reader would misread needs a new `JOURNAL_VERSION`.
 */
import type { ToolCall } from '../messages/blocks.ts';
import type { Usage } from '../messages/draft.ts';
import type { Ending, Spent } from '../messages/ending.ts';
import type { JsonObject } from '../messages/json.ts';
import type { InputMessage } from '../messages/messages.ts';
import type { UsageByModel } from '../messages/meter.ts';
import type { Response } from '../messages/response.ts';
import { withEntry } from '../speech/ledger.ts';
import type { Ledger, LedgerEntry } from '../speech/ledger.ts';
import type { JournalRecord } from '../stores/store.ts';
import type { Decision } from '../tools/gate.ts';
import type { Outcome } from '../tools/outcome.ts';

const JOURNAL_VERSION = 1;

export interface TurnFact {
  type: 'turn';
  id: string;
  channel?: string;
  /** Where in the history the turn began. */
  position: number;
  /** The JSON Schema of the answer that the host asked for. */
  output?: JsonObject;
  /** For a follow-up: how many of each kind have come since the host's last message, this one included. */
  followUps?: { routing: number; continue: number };
  /** The host's own JSON. */
  data?: unknown;
  /** It is a sub-agent's, which only its parent's call may resume. */
  nested?: true;
}

interface ProgressFact {
  type: 'progress';
  rounds: number;
  usage: Usage;
  byModel?: UsageByModel;
  spent?: Spent;
  /** Set once the turn's last round is stored. */
  ending?: Ending;
  providerStop?: string;
}

/** A message that was sent or steered and is not yet in the history. */
export interface InputFact {
  type: 'input';
  id: string;
  message: InputMessage;
  output?: JsonObject;
  /** A `steer` joins the running turn if it can. A `silent` one starts no turn, since its own was stopped. */
  mode: 'send' | 'steer' | 'silent';
  /** For a steer: the turn that it hopes to join. */
  turn?: string;
  data?: unknown;
  /** Its sender's place in line. While that lasts, the message is the sender's to run. */
  place?: string;
  /** When it was sent, in milliseconds since 1970. */
  at?: number;
}

/** A turn that the agent has asked for. Any turn that begins sooner clears it. */
export interface WakeFact {
  type: 'wake';
  /** That of the turn that asked. */
  origin: string;
  seconds: number;
  at: number;
  channel?: string;
  data?: unknown;
}

export type CallFact =
  /** The owner gave the round up and lived, so a call that had started was not cut short by a death. */
  | { type: 'left' }
  | { type: 'call'; id: string; call: ToolCall; parent: string; private?: boolean; relayed?: true }
  | { type: 'asked'; id: string; shown: string; external?: true }
  | { type: 'decided'; id: string; decision: Decision }
  | { type: 'started'; id: string }
  | { type: 'settled'; id: string; outcome: Outcome; spent?: UsageByModel };

export type Fact =
  | TurnFact
  | ProgressFact
  | InputFact
  | WakeFact
  | CallFact
  /** With no `turn`, it is of whichever turn the journal holds. */
  | { type: 'stop'; turn?: string }
  | ({ type: 'speech' } & LedgerEntry)
  | { type: 'response'; response: Response; usage: Usage; byModel?: UsageByModel; at?: number };

/** A commit clears `round`, and a turn's end clears all three. Each queued input has a scope of its own. */
export const TURN_SCOPES = ['turn', 'round', 'speech'];

export const WAKE_SCOPE = 'wake';

export function inputScope(id: string): string {
  return `input:${id}`;
}

export function record(fact: Fact): JournalRecord {
  return { scope: scopeOf(fact), fact: { v: JOURNAL_VERSION, ...fact } };
}

function scopeOf(fact: Fact): string {
  if (fact.type === 'input') return inputScope(fact.id);
  if (fact.type === 'speech' || fact.type === 'wake') return fact.type;
  return fact.type === 'turn' || fact.type === 'stop' ? 'turn' : 'round';
}

/** A turn as its last owner left it. */
export interface UnfinishedTurn {
  turn: TurnFact;
  stopped: boolean;
  progress?: ProgressFact;
  ledger?: Ledger;
  open?: { response: Response; usage: Usage; byModel?: UsageByModel; at?: number; facts: CallFact[] };
}

export interface Leftovers {
  unfinished: UnfinishedTurn | undefined;
  inputs: InputFact[];
  wake?: WakeFact;
}

export function readJournal(records: readonly JournalRecord[]): Leftovers {
  const inputs = new Map<string, InputFact>();
  const found: Partial<UnfinishedTurn> = {};
  let wake: WakeFact | undefined;
  const stops = new Set<string | undefined>();
  for (const { fact: stored } of records) {
    if (stored.v !== JOURNAL_VERSION) {
      throw new Error(
        `The conversation's journal has format ${String(stored.v)}, and this turnwright reads ${JOURNAL_VERSION}`,
      );
    }
    const fact = stored as unknown as Fact;
    if (fact.type === 'input') inputs.set(fact.id, fact);
    else if (fact.type === 'turn') found.turn = fact;
    else if (fact.type === 'wake') wake = fact;
    else if (fact.type === 'stop') stops.add(fact.turn);
    else if (fact.type === 'progress') found.progress = fact;
    else if (fact.type === 'speech') found.ledger = withEntry(found.ledger, fact);
    else if (fact.type === 'response') found.open = { ...fact, facts: [] };
    else found.open?.facts.push(fact);
  }
  const { turn, progress } = found;
  const stopped = stops.has(undefined) || stops.has(turn?.id) || progress?.ending?.reason === 'stopped';
  // A turn can be stopped before its message is stored.
  const silenced = [...inputs.values()].map((input): InputFact =>
    input.mode === 'send' && stops.has(input.id) ? { ...input, mode: 'silent' } : input,
  );
  return { unfinished: turn && { ...found, turn, stopped }, inputs: silenced, wake };
}
