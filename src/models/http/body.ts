const encoder = new TextEncoder();

/** A request's JSON as bytes. It ends in the list of messages, so each message is encoded once and then only sent. */
export class RequestBody {
  /** Fields that follow the messages, and may change from one request to the next. */
  lastFields: object | undefined;
  #bytes = new Uint8Array(0);
  #length = 0;
  #separator = '';

  /** `head` is the JSON object of every field but the list, and `list` is that field's name. */
  constructor(head: string, list = 'messages') {
    this.#write(`${head.slice(0, -1)},"${list}":[`);
  }

  get length(): number {
    return this.#length;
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
    for (let rest = text; ;) {
      const { read, written } = encoder.encodeInto(rest, this.#bytes.subarray(this.#length));
      this.#length += written;
      if (read === rest.length) return;
      rest = rest.slice(read);
      const grown = new Uint8Array(2 * (this.#bytes.length + rest.length));
      grown.set(this.#bytes);
      this.#bytes = grown;
    }
  }
}
