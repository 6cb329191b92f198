import type { Request } from './sent-parts.ts';
import type { FactOf } from '../trace.ts';
import type { Turn } from './turn.ts';

/** Each thing is marked with the step from which on it is known. */
export interface Known {
  since: number;
}

export type Verdict = NonNullable<FactOf<'call'>['verdict']>;

export interface Call extends Known, Pick<FactOf<'call'>, 'id' | 'name' | 'parent' | 'input' | 'marked'> {
  verdicts: (Known & { verdict: Verdict; at: number; result?: string; external?: boolean })[];
  /** The turns of the sub-agent that answers it. */
  children: Turn[];
}

export type RoundRequest = Request & FactOf<'request'>;

export interface Segment extends Known {
  text: string;
  /** A segment that addresses several channels has a piece for each. */
  pieces: (Known & FactOf<'words'>)[];
}

/** A piece is found in its segment by this much of its start, since either may have been cut. */
const MATCHED = 200;

/** One request and what came of it. A round that is retried has one of these for each attempt. */
export class Round {
  readonly number: number;
  readonly attempt: number;
  readonly title: string;
  /** Which attempt at this round it is. */
  readonly tries: number;
  readonly segments: Segment[] = [];
  readonly calls = new Map<string, Call>();
  readonly notes: (Known & FactOf<'message' | 'thinking'>)[] = [];
  readonly decisions: (Known & FactOf<'decision'>)[] = [];
  /** Of its own request, and of any summary or diagnosis that followed it. */
  readonly usage: FactOf<'usage'>[] = [];
  readonly previous: Round | undefined;
  request: RoundRequest | undefined;
  response: FactOf<'response'> | undefined;
  /** Why it was retried, or why the turn failed in it. */
  error: string | undefined;
  fate: (Known & { word: 'stored' | 'dropped' | 'retried' }) | undefined;

  constructor({ attempt, rounds }: FactOf<'step'>, previous: Round | undefined) {
    this.number = rounds + 1;
    this.attempt = attempt;
    this.previous = previous;
    this.tries = previous?.attempt && previous.number === this.number ? previous.tries + 1 : 1;
    this.title = attempt === 0 ? 'Start' : `Round ${this.number}${this.tries > 1 ? `, attempt ${this.tries}` : ''}`;
  }

  addWords(words: FactOf<'words'>, since: number): void {
    const start = words.text.slice(0, MATCHED);
    const segment =
      this.segments.find(({ text, pieces }) => text === words.text && pieces.length === 0) ??
      this.segments.find(
        ({ text, pieces }) => text.includes(start) && !pieces.some((piece) => piece.text === words.text),
      );
    const piece = { ...words, since };
    if (!segment) return void this.segments.push({ text: words.text, since, pieces: [piece] });
    // Pieces are told of as they are decided or posted, which is not the order that they were written in.
    const placeOf = ({ text }: FactOf<'words'>): number => segment.text.indexOf(text.slice(0, MATCHED));
    segment.pieces = [...segment.pieces, piece].sort((a, b) => placeOf(a) - placeOf(b));
  }
}
