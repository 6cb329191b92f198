import pg from 'pg';
import type { PoolConfig } from 'pg';
import { explained, PostgresStoreError } from './errors.ts';
import { migrate } from './migrations.ts';

/** Without these, `pg` waits for ever on a server that has gone quiet. */
const DEFAULTS: PoolConfig = {
  application_name: 'turnwright',
  connectionTimeoutMillis: 30_000,
  query_timeout: 60_000,
  keepAlive: true,
  keepAliveInitialDelayMillis: 10_000,
  allowExitOnIdle: true,
};

/** A pool of connections to one schema, which is migrated before the first statement. */
export class Database {
  readonly schema: string;
  readonly config: PoolConfig;
  readonly #pool: pg.Pool;
  readonly #running = new Set<Promise<unknown>>();
  #migrated: Promise<void> | undefined;
  #closed: Promise<void> | undefined;

  constructor(config: PoolConfig, schema: string) {
    this.schema = schema;
    this.config = { ...DEFAULTS, ...config };
    this.#pool = new pg.Pool(this.config);
    // An error that nobody hears ends the process. The pool replaces a broken connection, and its statement rejects.
    this.#pool.on('error', () => {}).on('connect', (client) => client.on('error', () => {}));
  }

  async rows<Row extends unknown[]>(text: string, ...values: unknown[]): Promise<Row[]> {
    if (this.#closed) throw new PostgresStoreError(this.schema, 'closed');
    this.#migrated ??= this.#migrate().catch((error: unknown) => {
      this.#migrated = undefined;
      throw error;
    });
    const running = this.#migrated.then(() => this.#pool.query<Row>({ text, values, rowMode: 'array' }));
    this.#running.add(running);
    try {
      return (await running).rows;
    } catch (error) {
      throw explained(this.schema, error);
    } finally {
      this.#running.delete(running);
    }
  }

  /** Statements that were already asked for are finished first. */
  close(): Promise<void> {
    return (this.#closed ??= Promise.allSettled(this.#running).then(() => this.#pool.end()));
  }

  async #migrate(): Promise<void> {
    const client = await this.#pool.connect();
    try {
      await migrate(client, this.schema);
      client.release();
    } catch (error) {
      // Closing the connection rolls back whatever was begun.
      client.release(true);
      throw error;
    }
  }
}
