/**
 * What is written before acting, so that another process can finish a turn. These facts are a stored format:
 * a change to them needs a new `JOURNAL_VERSION` and a way to read the old one.
 */
import type { Ending } from '../../machines/context.ts';
import type { ToolCall } from '../messages/blocks.ts';
import type { Usage } from '../messages/draft.ts';
import type { JsonObject } from '../messages/json.ts';
import type { InputMessage } from '../messages/messages.ts';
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
}

interface ProgressFact {
  type: 'progress';
  rounds: number;
  usage: Usage;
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
}

export type CallFact =
  | { type: 'call'; id: string; call: ToolCall; parent: string }
  | { type: 'asked'; id: string; shown: string }
  | { type: 'decided'; id: string; decision: Decision }
  | { type: 'started'; id: string }
  | { type: 'settled'; id: string; outcome: Outcome };

export type Fact =
  | TurnFact
  | ProgressFact
  | InputFact
  | CallFact
  | { type: 'stop' }
  | ({ type: 'speech' } & LedgerEntry)
  | { type: 'response'; response: Response; usage: Usage };

/** A commit clears `round`, and a turn's end clears all three. Each queued input has a scope of its own. */
export const TURN_SCOPES = ['turn', 'round', 'speech'];

export function inputScope(id: string): string {
  return `input:${id}`;
}

export function record(fact: Fact): JournalRecord {
  return { scope: scopeOf(fact), fact: { v: JOURNAL_VERSION, ...fact } };
}

function scopeOf(fact: Fact): string {
  if (fact.type === 'input') return inputScope(fact.id);
  if (fact.type === 'speech') return 'speech';
  return fact.type === 'turn' || fact.type === 'stop' ? 'turn' : 'round';
}

/** A turn as its last owner left it. */
export interface UnfinishedTurn {
  turn: TurnFact;
  stopped: boolean;
  progress?: ProgressFact;
  ledger?: Ledger;
  open?: { response: Response; usage: Usage; facts: CallFact[] };
}

export interface Leftovers {
  unfinished: UnfinishedTurn | undefined;
  inputs: InputFact[];
}

export function readJournal(records: readonly JournalRecord[]): Leftovers {
  const inputs = new Map<string, InputFact>();
  const found: Partial<UnfinishedTurn> = {};
  for (const { fact: stored } of records) {
    if (stored.v !== JOURNAL_VERSION) {
      throw new Error(
        `The conversation's journal has format ${String(stored.v)}, and this turnwright reads ${JOURNAL_VERSION}`,
      );
    }
    const fact = stored as unknown as Fact;
    if (fact.type === 'input') inputs.set(fact.id, fact);
    else if (fact.type === 'turn') found.turn = fact;
    else if (fact.type === 'stop') found.stopped = true;
    else if (fact.type === 'progress') found.progress = fact;
    else if (fact.type === 'speech') found.ledger = withEntry(found.ledger, fact);
    else if (fact.type === 'response') found.open = { response: fact.response, usage: fact.usage, facts: [] };
    else found.open?.facts.push(fact);
  }
  found.stopped ||= found.progress?.ending?.reason === 'stopped';
  return { unfinished: found.turn && { stopped: false, ...found, turn: found.turn }, inputs: [...inputs.values()] };
}
