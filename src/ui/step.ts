import type { UIMessageChunk } from 'ai';
import type { ShownRound } from '../messages/transcript.ts';
import { chunksOf } from './calls.ts';
import type { Call } from './calls.ts';

const TEXT = { id: 'text' };

/** What the page shows of one round. Each change writes the chunks that make the same change there. */
export class Step {
  text = '';
  readonly calls = new Map<string, Call>();
  /** The page has this step. A round with nothing to show has none. */
  begun = false;
  readonly #write: (chunk: UIMessageChunk) => void;
  #textIsOpen = false;

  /** `shown` is what the page has of it already. */
  constructor(write: (chunk: UIMessageChunk) => void, shown?: { text: string; calls: readonly Call[] }) {
    this.#write = write;
    this.begun = shown !== undefined;
    this.text = shown?.text ?? '';
    for (const call of shown?.calls ?? []) this.calls.set(call.callId, call);
  }

  say(delta: string): void {
    if (!delta) return;
    if (!this.#textIsOpen && this.calls.size > 0) return this.#redraw(this.text + delta, [...this.calls.values()]);
    this.#begin();
    if (!this.#textIsOpen) this.#write({ type: 'text-start', ...TEXT });
    this.#textIsOpen = true;
    this.text += delta;
    this.#write({ type: 'text-delta', ...TEXT, delta });
  }

  /** More of a call's arguments. */
  type(callId: string, name: string, inputTextDelta: string): void {
    if (!this.calls.has(callId)) {
      this.#begin();
      this.calls.set(callId, { callId, name, input: undefined, status: 'pending' });
      this.#write({ type: 'tool-input-start', toolCallId: callId, toolName: name, providerExecuted: true });
    }
    this.#write({ type: 'tool-input-delta', toolCallId: callId, inputTextDelta });
  }

  show(call: Call): void {
    const was = this.calls.get(call.callId);
    if (was?.status === call.status && was.input !== undefined) return;
    this.#begin();
    this.calls.set(call.callId, call);
    for (const chunk of chunksOf(call, was?.status)) this.#write(chunk);
  }

  progress(toolCallId: string, output: unknown): void {
    if (this.calls.get(toolCallId)?.status === 'running')
      this.#write({ type: 'tool-output-available', toolCallId, output, preliminary: true });
  }

  reset(): void {
    if (this.text || this.calls.size > 0) this.#write({ type: 'reset-step' });
    this.text = '';
    this.#textIsOpen = false;
    this.calls.clear();
  }

  /** Leaves the page with just what a reload would show. */
  match({ text, calls }: ShownRound): void {
    const inOrder = [...this.calls.keys()].every((id, at) => calls[at]?.callId === id);
    if (!inOrder || !(text.startsWith(this.text) || text === this.text.trimEnd())) return this.#redraw(text, calls);
    this.say(text.slice(this.text.length));
    for (const call of calls) this.show(call);
  }

  finish(): void {
    if (this.#textIsOpen) this.#write({ type: 'text-end', ...TEXT });
    if (this.begun) this.#write({ type: 'finish-step' });
  }

  /** The protocol can only add a part at the end, and a round's words come before its calls. */
  #redraw(text: string, calls: readonly Call[]): void {
    this.reset();
    this.say(text);
    for (const call of calls) this.show(call);
  }

  #begin(): void {
    if (!this.begun) this.#write({ type: 'start-step' });
    this.begun = true;
  }
}
