import { writeUtf8 } from '../../platform/utf8.ts';
import { randomUUID } from '../../platform/uuid.ts';

/** Room for a short conversation, or for what is new in a thread. */
const LEAST_BYTES = 4096;

/** Base64 that the engine has checked has none of these. Any other is escaped, as all text is. */
const ESCAPED = ['"', '\\', '\n'];

/** A request's JSON as bytes. It ends in the list of messages, so each message is encoded once and then only sent. */
export class RequestBody {
  /** Fields that follow the messages, and may change from one request to the next. */
  lastFields: object | undefined;
  #bytes = new Uint8Array(0);
  #length = 0;
  #separator = '';
  #placeholder = '';
  /** What the placeholders in the next text stand for. */
  readonly #data: string[] = [];

  /** `head` is the JSON object of every field but the list, and `list` is that field's name. */
  constructor(head: string, list = 'messages') {
    this.#write(`${head.slice(0, -1)},"${list}":[`);
  }

  get length(): number {
    return this.#length;
  }

  /**
   * Returns a placeholder for base64, to be used in the next JSON that is written, in the order of these calls.
   * The data itself is then only copied: `JSON.stringify` would spend most of a request looking for what to escape.
   */
  embed(base64: string): string {
    if (ESCAPED.some((character) => base64.includes(character))) return base64;
    this.#data.push(base64);
    return (this.#placeholder ||= randomUUID());
  }

  add(messageJson: string): void {
    this.#write(this.#separator + messageJson);
    this.#separator = ',';
  }

  /** Writes on from inside the last message, in place of its last bytes. */
  replaceEnd(count: number, text: string): void {
    this.#length -= count;
    this.#write(text);
  }

  /** Takes bytes out. Only those after them move. */
  remove(start: number, count: number): void {
    this.#bytes.copyWithin(start, start + count, this.#length);
    this.#length -= count;
  }

  /** The whole request, with any `more` fields for this one only. It is a view, good until the next change. */
  view(more?: object): Uint8Array {
    const length = this.#length;
    const fields = JSON.stringify({ ...this.lastFields, ...more }).slice(1);
    this.#write(fields === '}' ? ']}' : `],${fields}`);
    const whole = this.#bytes.subarray(0, this.#length);
    this.#length = length;
    return whole;
  }

  #write(text: string): void {
    const data = this.#data.splice(0);
    this.#makeRoom(data.reduce((sum, { length }) => sum + length, text.length));
    for (const [at, part] of (data.length > 0 ? text.split(this.#placeholder) : [text]).entries()) {
      writeUtf8(part, this.#reserve);
      if (data[at] !== undefined) writeUtf8(data[at], this.#reserve);
    }
  }

  readonly #reserve = (count: number): Uint8Array => {
    this.#makeRoom(count);
    return this.#bytes.subarray(this.#length, (this.#length += count));
  };

  #makeRoom(count: number): void {
    if (this.#length + count <= this.#bytes.length) return;
    const grown = new Uint8Array(Math.max(LEAST_BYTES, 2 * (this.#length + count)));
    grown.set(this.#bytes.subarray(0, this.#length));
    this.#bytes = grown;
  }
}
