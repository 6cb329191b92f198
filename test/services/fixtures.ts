import { fork } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import pg from 'pg';
import { postgresStore } from 'turnwright/postgres';
import { inject, onTestFinished } from 'vitest';

export const databaseUrl = inject('databaseUrl');
/** The same database, through PgBouncer in transaction mode. */
export const pooledUrl = inject('pooledUrl');

export const newName = () => `test_${randomUUID().replaceAll('-', '')}`;

export function open(schema = newName(), url = databaseUrl) {
  const store = postgresStore(url, { schema });
  onTestFinished(() => store.close());
  return store;
}

/** Runs SQL as another program would. */
export async function sql(text, ...values) {
  const client = new pg.Client(databaseUrl);
  await client.connect();
  return (await client.query(text, values).finally(() => client.end())).rows;
}

/** Runs a file of this folder in another process, which loads the built package. */
export function start(file, settings) {
  const child = fork(new URL(file, import.meta.url), [JSON.stringify(settings)], { execArgv: [] });
  const ended = once(child, 'exit');
  return {
    child,
    ended,
    next: async () => (await once(child, 'message'))[0],
    kill: () => (child.kill('SIGKILL'), ended),
  };
}
