import { describe } from 'vitest';
import { testActive } from '../sharing/active.ts';
import { testDeaths } from '../sharing/deaths.ts';
import { databaseUrl, newName, open, pooledUrl } from './fixtures.ts';

describe.each([
  ['directly', databaseUrl],
  ['through PgBouncer', pooledUrl],
])('agents that share Postgres %s', (_how, url) => {
  function newStore() {
    const schema = newName();
    return { kind: 'postgres', args: [url, { schema }], open: () => open(schema, url) };
  }
  testActive(() => newStore().open);
  testDeaths(newStore);
});
