import type { PendingApproval } from '../agent/events.ts';
import type { TurnResult } from '../agent/result.ts';
import type { Turn } from '../agent/turn.ts';
import { segmentsOf, textOf } from '../messages/blocks.ts';
import { clip, label, quote } from '../messages/quote.ts';
import { paint, printable, visibleJson } from './terminal.ts';

const SHOWN = 200;

const ENDINGS: Partial<Record<TurnResult['stopReason'], string>> = {
  max_tokens: 'The response was cut off at the output limit, which --max-tokens raises.',
  context_window: 'The response was cut off by a full context window.',
  refusal: 'The provider refused to answer.',
  unknown: 'The response ended for an unknown reason.',
  limit: 'The turn reached its limit. Send a message to go on.',
  stopped: 'Stopped.',
  parked: 'A call still waits for approval or an answer. Run the same command again to answer.',
};

/** The model's published words go to standard output and all else to standard error, so that the answer can be redirected. */
export class Screen {
  /** The stream whose last line has not been ended. */
  #open: NodeJS.WriteStream | undefined;
  #afterNote: (() => unknown) | undefined;
  readonly #shownApprovals = new Set<string>();

  readonly note = (text: string): void => this.#line('dim', text);
  readonly warn = (text: string): void => this.#line('yellow', text);

  /** Standard output has words that were later withdrawn, and no person was there to read the note that says so. */
  spoiled = false;

  /** Shows a turn as it goes. Its words are shown `live` as they arrive, or else once they are published. */
  follow(turn: Turn, live: boolean): void {
    if (live) this.#streamWords(turn);
    else this.#showDecidedWords(turn);
    turn.on('thinking', ({ text }) => this.#stream(process.stderr, text));
    turn.on('retry', ({ error }) => this.warn(`${error?.message ?? 'The response was discarded'}. Trying again.`));
    turn.on('tool:started', ({ name, input }) => this.note(`→ ${name} ${brief(JSON.stringify(input))}`));
    turn.on('tool:completed', ({ name, content }) => this.note(`← ${name}: ${brief(textOf(content))}`));
    turn.on('tool:failed', ({ name, error }) => this.warn(`✗ ${label(name)}: ${brief(error)}`));
  }

  /** Shows a call once, and whole, since it is what will run. */
  approval({ callId, name, input, external }: PendingApproval): void {
    // One call may need approval first, and then an answer.
    const need = external ? 'an answer' : 'approval';
    const key = `${need} ${callId}`;
    if (!this.#shownApprovals.has(key)) this.warn(`${name} needs ${need}: ${visibleJson(input)}`);
    this.#shownApprovals.add(key);
  }

  unsent(lines: readonly string[]): void {
    const [first] = lines;
    if (first !== undefined) this.warn(`${lines.length} line(s) were not sent, from ${quote(first, SHOWN)} on.`);
  }

  ending({ stopReason, error, speech }: TurnResult): void {
    const text = error ? `The turn failed. ${error.message}` : ENDINGS[stopReason];
    if (stopReason === 'end_turn' && !speech) this.warn('The model ended its turn with no words.');
    if (text) this.#line(error ? 'red' : 'yellow', text);
  }

  endLine(): void {
    this.#open?.write('\n');
    this.#open = undefined;
  }

  /** Draws a prompt, and again below each note that comes while it `stands`. */
  prompt(draw: () => void, stands: () => boolean): void {
    draw();
    this.#open = process.stderr;
    this.#afterNote = () => stands() && this.prompt(draw, stands);
  }

  /** The user has ended the prompt's line. */
  entered(): void {
    this.#open = undefined;
  }

  #streamWords(turn: Turn): void {
    let streamed = '';
    turn.on('request', () => (streamed = ''));
    turn.on('speech:delta', ({ text }) => {
      streamed += text;
      this.#stream(process.stdout, text);
    });
    turn.on('response', ({ message }) => {
      // A closer with no opener makes reasoning of what came before it.
      if (unspaced(segmentsOf(message.content).join('')).startsWith(unspaced(streamed))) return;
      this.#withdraw(streamed.trim().replace(/\n[^]*/, ''));
    });
    turn.on('speech', () => {
      this.endLine();
      this.#afterNote?.();
    });
    turn.on('retry', () => {
      if (streamed) this.#withdraw(streamed.trim());
      streamed = '';
    });
    turn.on('thought', ({ text, disposition }) => {
      if (!streamed) this.note(`(${disposition}) ${text}`);
      else if (disposition === 'suppressed') this.#withdraw(streamed.trim());
      streamed = '';
    });
  }

  #withdraw(words: string): void {
    if (process.stdout.isTTY) return;
    this.spoiled = true;
    this.warn(`Standard output has words that were withdrawn: ${quote(words, SHOWN)}`);
  }

  #showDecidedWords(turn: Turn): void {
    turn.on('speech', ({ text }) => {
      this.#stream(process.stdout, `${text}\n`);
      this.#afterNote?.();
    });
    turn.on('thought', ({ text, disposition }) => this.note(`(${disposition}) ${text}`));
  }

  #stream(stream: NodeJS.WriteStream, text: string): void {
    if (!text) return;
    if (this.#open !== stream) this.endLine();
    stream.write(stream === process.stdout ? printable(text) : paint('dim', printable(text), stream));
    this.#open = text.endsWith('\n') ? undefined : stream;
  }

  #line(style: 'dim' | 'yellow' | 'red', text: string): void {
    this.endLine();
    process.stderr.write(`${paint(style, printable(text), process.stderr)}\n`);
    this.#afterNote?.();
  }
}

function brief(text: string): string {
  return clip(text, SHOWN).replaceAll('\n', ' ');
}

function unspaced(text: string): string {
  return text.replace(/\s+/g, '');
}
