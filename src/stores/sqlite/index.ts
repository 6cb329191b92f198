import { statSync } from 'node:fs';
import { resolve } from 'node:path';
import { z } from 'zod';
import { parseOptions } from '../../options.ts';
import { parsePage, parseRange } from '../range.ts';
import type { SharedStore } from '../shared.ts';
import { Access } from './access.ts';
import { Connection } from './connection.ts';
import { StoreFile } from './file.ts';
import { decoderOf } from './json.ts';
import { Lines } from './lines.ts';
import { Mail } from './mail.ts';
import { Sharing } from './sharing.ts';
import { Tables } from './tables.ts';

export { SqliteStoreError } from './errors.ts';
export type { SqliteStoreErrorCode } from './errors.ts';

/** What `sqliteStore` takes. */
export interface SqliteStoreOptions {
  /** Reads a store that exists, and creates and changes nothing. Calls that would change it reject. */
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
export function sqliteStore(path: string, options: SqliteStoreOptions = {}): SharedStore {
  const absolute = resolve(parseOptions('sqliteStore', pathSchema, { path }).path);
  const { readOnly, synchronous, lockTimeoutMs } = parseOptions('sqliteStore', optionsSchema, options);
  const connection = new Connection();
  const access = new Access(new StoreFile(connection, absolute, synchronous), absolute, readOnly, lockTimeoutMs);
  const decode = decoderOf(absolute);
  const tables = new Tables(connection, decode);
  const sharing = new Sharing(access, tables, new Lines(connection, decode), new Mail(connection, decode));

  return {
    line: sharing.line,
    mailbox: sharing.mailbox,
    claim: (name) => access.change(() => tables.claim(name), name),
    write: (name, write) => access.change(() => tables.write(name, write), name),
    async history(name, range) {
      const { from, limit } = parseRange('history', range);
      return access.read(() => tables.history(name, from, from + limit));
    },
    async times(name, range) {
      const { from, limit } = parseRange('times', range);
      return access.read((_, format) => tables.times(name, from, from + limit, format));
    },
    peek: (name) => access.read(() => tables.peek(name)),
    attachment: (name, key) => access.read(() => tables.attachment(name, key)),
    audit: (name) => access.read(() => tables.audit(name)),
    async conversations(page) {
      const range = parsePage(page);
      return access.read((_, format) =>
        format === 1
          ? tables.conversationsOfFormat1(range, statSync(absolute).mtime.getTime())
          : tables.conversations(range),
      );
    },
    async delete(name) {
      const deleted = access.change(() => tables.delete(name)).then(() => sharing.changed(name));
      // Two calls, so that an erasure that has to wait doesn't delete the conversation a second time.
      await Promise.all([deleted, access.erase()]);
    },
    close() {
      sharing.close();
      return access.close();
    },
  };
}
