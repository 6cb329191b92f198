import { open, stat } from 'node:fs/promises';
import type { FileHandle } from 'node:fs/promises';
import { messageOf } from '../rounds/quote.ts';
import type { Backlog } from './backlog.ts';
import { TraceParser } from './trace-parser.ts';

const POLL_MS = 200;
const CHUNK_BYTES = 2 ** 16;
/** Enough of the header to hold its time, which tells one recording from another. */
const OPENING_BYTES = 64;

/** Reads a trace file into a backlog, and then whatever is added to it. Resolves to a function that stops following. */
export async function followFile(path: string, backlog: Backlog, warn: (problem: string) => void): Promise<() => void> {
  const file = new TraceFile(path, backlog);
  await file.catchUp();
  let reported: string | undefined;
  let timer: NodeJS.Timeout | undefined;
  const poll = async (): Promise<void> => {
    try {
      await file.catchUp();
      reported = undefined;
    } catch (error) {
      const problem = messageOf(error);
      backlog.report(problem);
      if (problem !== reported) warn((reported = problem));
    }
    timer?.refresh();
  };
  // Polling, since change notifications don't cross network or container mounts.
  timer = setTimeout(() => void poll(), POLL_MS);
  return () => {
    clearTimeout(timer);
    timer = undefined;
  };
}

class TraceFile {
  readonly #path: string;
  readonly #backlog: Backlog;
  /** Undefined when the file must be read from its start. */
  #parser: TraceParser | undefined;
  #offset = 0;
  #opening = '';
  #seen = '';

  constructor(path: string, backlog: Backlog) {
    this.#path = path;
    this.#backlog = backlog;
  }

  async catchUp(): Promise<void> {
    try {
      const stats = await stat(this.#path);
      if (!stats.isFile()) throw new Error('it is not a file');
      const seen = `${stats.ino} ${stats.size} ${stats.mtimeMs}`;
      if (seen === this.#seen) return;
      this.#seen = seen;
      const handle = await open(this.#path);
      await this.#read(handle, stats.size).finally(() => handle.close());
    } catch (error) {
      this.#parser = undefined;
      const cause = (error as NodeJS.ErrnoException).code === 'ENOENT' ? 'there is no such file' : messageOf(error);
      throw new Error(`can't read the trace ${this.#path}: ${cause}`, { cause: error });
    }
  }

  async #read(handle: FileHandle, size: number): Promise<void> {
    const buffer = Buffer.allocUnsafe(CHUNK_BYTES);
    const bytesAt = async (position: number, length: number): Promise<Buffer> =>
      buffer.subarray(0, (await handle.read(buffer, 0, length, position)).bytesRead);
    const opening = (await bytesAt(0, OPENING_BYTES)).toString('latin1');
    if (!this.#parser || size < this.#offset || !opening.startsWith(this.#opening)) {
      this.#backlog.clear();
      this.#parser = new TraceParser((record) => this.#backlog.push(JSON.stringify(record)));
      this.#offset = 0;
    }
    this.#opening = opening;
    for (let bytes; this.#offset < size && (bytes = await bytesAt(this.#offset, CHUNK_BYTES)).length > 0;) {
      this.#offset += bytes.length;
      this.#parser.feed(bytes);
    }
    this.#parser.pause();
  }
}
