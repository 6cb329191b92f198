import type { TurnEvent } from '../agent/events.ts';

/** Joins a turn's events from one stay to the next, so that its client hears what one process would have said. */
export class Seam {
  readonly #emit: (event: TurnEvent) => void;
  /** What has been told of the open round. */
  readonly #told = new Set<string>();
  #spoken = '';
  #streaming = false;
  #retelling = false;

  constructor(emit: (event: TurnEvent) => void) {
    this.#emit = emit;
  }

  /** A response that was still arriving is asked for again. */
  resumed(): void {
    if (this.#streaming) this.hear({ type: 'retry', error: undefined });
  }

  hear(event: TurnEvent): void {
    const { type } = event;
    if (type === 'request' || type === 'retry') [this.#spoken, this.#streaming] = ['', type === 'request'];
    if (type === 'request') this.#told.clear();
    if (type === 'response') this.#streaming = false;
    const repeat = this.#isRepeat(event);
    this.#retelling = repeat && type === 'response';
    if (repeat) return;
    if (type === 'speech:delta') this.#spoken += event.text;
    this.#emit(event);
  }

  /** A turn that is resumed tells of its open round again: the response, its words and its approvals. */
  #isRepeat(event: TurnEvent): boolean {
    if (event.type === 'speech:delta') return this.#retelling && event.text === this.#spoken;
    if (event.type !== 'response' && event.type !== 'approval') return false;
    const key = event.type === 'response' ? '' : JSON.stringify([event.callId, event.input]);
    return this.#told.size === this.#told.add(key).size;
  }
}
