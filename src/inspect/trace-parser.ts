import { isJsonObject, parseJson } from '../messages/json.ts';
import { LONGEST_LINE, READABLE_VERSIONS, TRACE_TYPE, traceFact, traceStamp } from './trace.ts';
import type { TraceRecord } from './trace.ts';

const NOT_A_TRACE = 'it is not a trace, which is UTF-8 JSON Lines that open with a turnwright-trace header';

/** Turns a trace's bytes into records as they come. Throws an error that names the line and the cause. */
export class TraceParser {
  readonly #decoder = new TextDecoder();
  readonly #onRecord: (record: TraceRecord) => void;
  #tail = '';
  #line = 1;
  #opened = false;
  /** A line that isn't JSON. It was torn by a crash if nothing follows it but the next recording's header. */
  #torn: number | undefined;

  constructor(onRecord: (record: TraceRecord) => void) {
    this.#onRecord = onRecord;
  }

  feed(bytes: Uint8Array): void {
    const lines = (this.#tail + this.#decoder.decode(bytes, { stream: true })).split('\n');
    this.#tail = lines.pop() ?? '';
    for (const line of lines) {
      this.#checkLength(line);
      if (line.trim()) this.#take(parseJson(line));
      this.#line++;
    }
    this.#checkLength(this.#tail);
  }

  /** No more bytes for now. A last line that is whole but for its newline counts, and one that isn't may yet grow. */
  pause(): void {
    const value = parseJson(this.#tail);
    if (isJsonObject(value)) {
      this.#tail = '';
      this.#take(value);
    }
    if (!this.#opened) throw new Error(this.#tail.trim() ? NOT_A_TRACE : 'it is empty');
  }

  #checkLength(line: string): void {
    if (line.length <= LONGEST_LINE) return;
    throw new Error(this.#opened ? `line ${this.#line} is longer than ${LONGEST_LINE} characters` : NOT_A_TRACE);
  }

  #take(value: unknown): void {
    if (isJsonObject(value) && value.type === TRACE_TYPE) {
      if (!READABLE_VERSIONS.includes(value.version))
        throw new Error(
          `line ${this.#line} opens a trace of another version, and this turnwright reads versions ${READABLE_VERSIONS.join(' and ')}`,
        );
      this.#opened = true;
      this.#torn = undefined;
    } else if (!this.#opened) throw new Error(NOT_A_TRACE);
    else if (this.#torn !== undefined) throw new Error(`line ${this.#torn} is not JSON`);
    else if (value === undefined) this.#torn = this.#line;
    else this.#onRecord(this.#checked(value));
  }

  #checked(value: unknown): TraceRecord {
    const [fact, stamp] = [traceFact.safeParse(value), traceStamp.safeParse(value)];
    if (fact.success && stamp.success) return { ...fact.data, ...stamp.data };
    const issue = (fact.error ?? stamp.error)?.issues[0];
    throw new Error(
      `line ${this.#line} is not a record of a trace (${issue?.path.join('.') || 'the line'}: ${issue?.message})`,
    );
  }
}
