import { resolve } from 'node:path';
import { z } from 'zod';
import { parseOptions } from '../../options.ts';
import { parseRange } from '../range.ts';
import type { Store } from '../store.ts';
import { Connection } from './connection.ts';
import { explained, isLocked, SqliteStoreError } from './errors.ts';
import { StoreFile } from './file.ts';
import { LockQueue } from './lock-queue.ts';
import { Tables } from './tables.ts';
import { closerOf } from './unclosed.ts';

export { SqliteStoreError } from './errors.ts';
export type { SqliteStoreErrorCode } from './errors.ts';

/** What `sqliteStore` takes. */
export interface SqliteStoreOptions {
  /** Reads a store that exists, and creates and changes nothing. `claim` and `write` reject. */
  readOnly?: boolean;
  /** With `'full'`, the default, a write survives a power cut. With `'normal'` it survives the death of the process. */
  synchronous?: 'full' | 'normal';
  /** How long an operation waits for another connection's lock. The default is 5,000. */
  lockTimeoutMs?: number;
}

const pathSchema = z.object({
  path: z
    .string()
    .min(1)
    .refine((path) => !path.includes('\0'), 'expected no NUL')
    .refine((path) => !/^(file:|[a-z][\w+.-]+:\/\/)/i.test(path), 'expected the path of a local file, not a URL')
    .refine((path) => path !== ':memory:', 'expected the path of a file; memoryStore() keeps conversations in memory'),
});

const optionsSchema = z.strictObject({
  readOnly: z.boolean().default(false),
  synchronous: z.enum(['full', 'normal']).default('full'),
  lockTimeoutMs: z.number().min(0).default(5000),
});

/**
 * Keeps conversations in one SQLite file, which several processes may share. It is created if need be.
 * Throws `SqliteStoreError` at once if the file can't be used. A locked file is waited for by the first operation.
 */
export function sqliteStore(path: string, options: SqliteStoreOptions = {}): Store {
  const absolute = resolve(parseOptions('sqliteStore', pathSchema, { path }).path);
  const { readOnly, synchronous, lockTimeoutMs } = parseOptions('sqliteStore', optionsSchema, options);
  const connection = new Connection();
  const file = new StoreFile(connection, absolute, synchronous);
  const tables = new Tables(connection, absolute);
  const queue = new LockQueue(lockTimeoutMs);
  const closeFile = closerOf(file, tables);
  let closed = false;

  function attempt<T>(kind: 'read' | 'write', work: () => T): T {
    try {
      return readOnly ? file.visit(work) : file.transact(kind, work);
    } catch (error) {
      throw explained(absolute, error);
    }
  }

  async function perform<T>(kind: 'read' | 'write', work: () => T): Promise<T> {
    if (closed) throw new SqliteStoreError(absolute, 'closed');
    if (readOnly && kind === 'write') throw new SqliteStoreError(absolute, 'read_only');
    return queue.run(() => attempt(kind, work));
  }

  try {
    attempt('read', () => {});
  } catch (error) {
    if (!isLocked(error)) {
      closeFile();
      throw error;
    }
  }

  return {
    claim: (name) => perform('write', () => tables.claim(name)),
    write: (name, write) => perform('write', () => tables.write(name, write)),
    async history(name, range) {
      const { from, limit } = parseRange('history', range);
      return perform('read', () => tables.history(name, from, from + limit));
    },
    peek: (name) => perform('read', () => tables.peek(name)),
    attachment: (name, key) => perform('read', () => tables.attachment(name, key)),
    audit: (name) => perform('read', () => tables.audit(name)),
    conversations: () => perform('read', () => tables.conversations()),
    async close() {
      closed = true;
      await queue.run(closeFile);
    },
  };
}
