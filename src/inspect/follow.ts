import { open, stat } from 'node:fs/promises';
import type { FileHandle } from 'node:fs/promises';
import { messageOf } from '../messages/quote.ts';
import type { Backlog } from './backlog.ts';
import { TraceParser } from './trace-parser.ts';
import type { TraceRecord } from './trace.ts';

const POLL_MS = 200;
const CHUNK_BYTES = 2 ** 16;
/** Enough of the header to hold its time, which tells one recording from another. */
const OPENING_BYTES = 64;

/** Reads a trace file into a backlog, and then whatever is added to it. Resolves to a function that stops following. */
export async function followFile(path: string, backlog: Backlog, warn: (problem: string) => void): Promise<() => void> {
  const file = new TraceFile(path, backlog);
  await file.catchUp();

  let timer: NodeJS.Timeout | undefined;
  const poll = async (): Promise<void> => {
    const problem = await file.catchUp().then(() => undefined, messageOf);
    if (backlog.report(problem) && problem) warn(problem);
    timer?.refresh();
  };
  // Polling, since change notifications don't cross network or container mounts.
  timer = setTimeout(() => void poll(), POLL_MS);
  return () => {
    clearTimeout(timer);
    timer = undefined;
  };
}

/** How far one version of a file has been read. */
interface Reading {
  parser: TraceParser;
  inode: number;
  opening: string;
  offset: number;
  /** What stopped it. More lines at the end don't mend that. */
  error?: unknown;
}

/** Every record of a trace file, as it is now. */
export async function readTrace(path: string): Promise<TraceRecord[]> {
  const records: TraceRecord[] = [];
  await new TraceFile(path, { push: (record) => records.push(record), clear() {} }).catchUp();
  return records;
}

type Destination = Pick<Backlog, 'push' | 'clear'>;

class TraceFile {
  readonly #path: string;
  readonly #destination: Destination;
  #reading: Reading | undefined;

  constructor(path: string, destination: Destination) {
    this.#path = path;
    this.#destination = destination;
  }

  async catchUp(): Promise<void> {
    try {
      // Opening a pipe would wait for its writer.
      if (!(await stat(this.#path)).isFile()) throw new Error('it is not a file');
      const handle = await open(this.#path);
      await this.#read(handle).finally(() => handle.close());
    } catch (error) {
      const cause = (error as NodeJS.ErrnoException).code === 'ENOENT' ? 'there is no such file' : messageOf(error);
      throw new Error(`can't read the trace ${this.#path}: ${cause}`, { cause: error });
    }
  }

  async #read(handle: FileHandle): Promise<void> {
    const { ino: inode, size } = await handle.stat();
    const buffer = Buffer.allocUnsafe(CHUNK_BYTES);
    const bytesAt = async (position: number, length: number): Promise<Buffer> =>
      buffer.subarray(0, (await handle.read(buffer, 0, length, position)).bytesRead);
    const opening = (await bytesAt(0, OPENING_BYTES)).toString('latin1');
    if (this.#reading?.inode !== inode || this.#reading.opening !== opening || size < this.#reading.offset) {
      this.#destination.clear();
      const parser = new TraceParser((record) => this.#destination.push(record));
      this.#reading = { parser, inode, opening, offset: 0 };
    }
    const reading = this.#reading;
    if (reading.error) throw reading.error;
    try {
      for (let bytes; reading.offset < size && (bytes = await bytesAt(reading.offset, CHUNK_BYTES)).length > 0;) {
        reading.offset += bytes.length;
        reading.parser.feed(bytes);
      }
      reading.parser.pause();
    } catch (error) {
      throw (reading.error = error);
    }
  }
}
