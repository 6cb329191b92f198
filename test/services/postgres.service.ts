import { randomUUID } from 'node:crypto';
import { mkdtempSync, readdirSync, readFileSync, rmSync, utimesSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { inspect } from 'node:util';
import pg from 'pg';
import { postgresStore } from 'turnwright/postgres';
import { storeContract } from 'turnwright/testing';
import { describe, expect, onTestFinished, test } from 'vitest';
import { latch, move, setUp } from '../harness.ts';
import { append, heardThrough, said, textsIn } from '../stores/fixtures.ts';
import { holder, testHolders, watched } from '../stores/holders.ts';
import { expectReleasedContents, expectReleasedTurnsToGoOn } from '../stores/released.ts';
import { databaseUrl, newName, open, pooledUrl, sql, start } from './fixtures.ts';
import { freePort } from './servers.mjs';

const urlWith = (parts) => Object.assign(new URL(databaseUrl), parts).href;
const tablesIn = async (schema) => (await sql('SELECT FROM pg_tables WHERE schemaname = $1', schema)).length;
const dropConnections = () =>
  sql("SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE application_name = 'turnwright'");

function newStore(url = databaseUrl) {
  const schema = newName();
  return { kind: 'postgres', args: [url, { schema }], schema, open: () => open(schema, url) };
}

/** A new schema that holds what version 0.1.0 wrote. */
async function releasedSchema() {
  const schema = newName();
  await sql(readFileSync(new URL('../stores/released.sql', import.meta.url), 'utf8').replaceAll('released', schema));
  return schema;
}

describe.each([
  ['directly', databaseUrl],
  ['through PgBouncer', pooledUrl],
])('%s', (_, url) => {
  test.each(storeContract.map((each) => [each.name, each]))('%s', async (_name, each) => {
    const where = newStore(url);
    await expect(each.run(() => heardThrough(where.open(), where.open()))).resolves.toBeUndefined();
  });

  testHolders(() => newStore(url));
});

describe('a holder on another machine', () => {
  /** Nobody here finds the socket of a process that has a temporary folder of its own. */
  function elsewhere() {
    const folder = mkdtempSync(join(tmpdir(), 'far-'));
    onTestFinished(() => rmSync(folder, { recursive: true }));
    return { ...process.env, TMPDIR: folder };
  }

  test('keeps its place while it renews it, and loses it within 30 seconds of its death', async () => {
    const where = newStore(pooledUrl);
    const env = elsewhere();
    await holder(where, 'living', env);
    await (await holder(where, 'dead', env)).kill();
    const [{ left }] = await sql(
      `SELECT extract(epoch FROM max(expires) - now())::float8 AS left FROM ${where.schema}.places`,
    );
    expect(left).toBeLessThan(29);
    const places = watched(where.open());
    await expect.poll(places).toEqual(['living', 'dead']);
    await expect.poll(places).toEqual(['living']);
  });

  test('loses a place that it failed to renew to another store, but not to its own', async () => {
    const where = newStore();
    const [store, other] = [where.open(), where.open()];
    await store.line.join('main', 'late');
    // Every lease counts as expired.
    await sql(`CREATE OR REPLACE FUNCTION ${where.schema}.expired(_expires timestamptz, _lease interval)
      RETURNS boolean LANGUAGE sql AS 'SELECT true'`);
    expect(await store.line.places('main')).toEqual(['late']);
    expect([await other.line.places('main'), await store.line.places('main')]).toEqual([[], []]);
  });

  test('clears away the old sockets of the dead, and not those of the living', async () => {
    const [where, env] = [newStore(), elsewhere()];
    const folder = join(env.TMPDIR, `turnwright-${process.getuid()}`);
    await (await holder(where, 'dead', env)).kill();
    const [dead] = readdirSync(folder);
    await holder(where, 'living', env);
    for (const name of readdirSync(folder)) utimesSync(join(folder, name), 0, 0);
    await holder(where, 'next', env);
    await expect.poll(() => readdirSync(folder)).not.toContain(dead);
    expect(readdirSync(folder)).toHaveLength(2);
  });
});

describe('two owners', () => {
  test('may migrate one schema and claim one conversation at the same moment, from separate processes', async () => {
    const racers = [1, 2].map(() => start('racer.mjs', { databaseUrl }));
    for (const { kill } of racers) onTestFinished(kill);
    await Promise.all(racers.map((racer) => racer.next()));
    const released = await Promise.all(Array.from({ length: 8 }, releasedSchema));
    for (const schema of [...Array.from({ length: 8 }, newName), ...released]) {
      for (const { child } of racers) child.send(schema);
      const [first, second] = (await Promise.all(racers.map((racer) => racer.next()))).sort(
        (a, b) => a.owner - b.owner,
      );
      expect(first).toEqual({ owner: 1, length: 0, outcome: second.length ? 'written' : 'SupersededError' });
      expect(second).toMatchObject({ owner: 2, outcome: 'written' });
      const store = open(schema);
      expect(await textsIn(store)).toEqual(second.length ? ['1', '2'] : ['2']);
      await store.close();
    }
  });

  test('a claim that waited for a write sees all of it', async () => {
    const schema = newName();
    const store = open(schema);
    const { owner } = await store.claim('main');
    const holder = new pg.Client(databaseUrl);
    await holder.connect();
    onTestFinished(() => holder.end());
    const waiting = async () => (await sql('SELECT FROM pg_locks WHERE NOT granted')).length;
    await holder.query(`BEGIN; LOCK ${schema}.messages`);
    const journal = [{ scope: 'round', fact: { started: true } }];
    const write = store.write('main', { owner, serial: 1, messages: [said('last words')], journal });
    await expect.poll(waiting).toBe(1);
    const claim = store.claim('main');
    await expect.poll(waiting).toBe(2);
    await holder.query('COMMIT');
    await write;
    expect(await claim).toEqual({ owner: owner + 1, length: 1, state: {}, journal });
  });

  test('the older turn ends as superseded, and starts no call', async () => {
    const schema = newName();
    const [asked, taken] = [latch(), latch()];
    const late = () => (asked.open(), taken.opened.then(() => ({ blocks: [move()] })));
    const { agent, another, ran } = await setUp([late], { store: open(schema) });
    const older = agent.send('Go.');
    await asked.opened;
    expect(await another({ store: open(schema) }).send('Wait.', { ifBusy: 'takeOver' }).result).toMatchObject({
      status: 'completed',
    });
    taken.open();
    expect(await older.result).toMatchObject({ status: 'failed', stopReason: 'superseded' });
    expect(ran).toEqual([]);
  });
});

describe('migrations', () => {
  test('format 2 opens whole, through PgBouncer too, and its parked and crashed turns go on', async () => {
    const store = open(await releasedSchema(), pooledUrl);
    await expectReleasedContents(store);
    expect(await store.mailbox.read('box')).toEqual(['kept']);
    await expectReleasedTurnsToGoOn(store);
  });

  test('one waits for a write in progress, and neither deadlocks with a read that begins meanwhile', async () => {
    const schema = await releasedSchema();
    const writer = new pg.Client(databaseUrl);
    await writer.connect();
    onTestFinished(() => writer.end());
    await writer.query(`BEGIN; SELECT FROM ${schema}.conversations FOR NO KEY UPDATE`);
    const migrated = open(schema).peek('done');
    await expect.poll(async () => (await sql('SELECT FROM pg_locks WHERE NOT granted')).length).toBe(1);
    // The order in which `history` takes its locks.
    await sql(`SET lock_timeout = 5000; SELECT FROM ${schema}.messages, ${schema}.conversations`);
    await writer.query('COMMIT');
    expect(await migrated).toMatchObject({ length: 4 });
  });

  test('one that fails leaves format 2', async () => {
    const schema = await releasedSchema();
    await sql(`CREATE TABLE ${schema}.deletions ()`);
    await expect(open(schema).peek('main')).rejects.toMatchObject({ code: 'failed' });
    await sql(`DROP TABLE ${schema}.deletions`);
    await expectReleasedContents(open(schema));
  });

  test('a process that still runs format 2 is told why it can no longer claim or write', async () => {
    const schema = await releasedSchema();
    await open(schema).peek('main');
    for (const call of ["claim('', '')", `write('', 1, 1${', NULL'.repeat(8)})`]) {
      await expect(sql(`SELECT ${schema}.${call}`)).rejects.toThrow('a newer version of turnwright has migrated');
    }
  });

  test('a newer format is refused by name', async () => {
    const schema = newName();
    await append(open(schema), 'first');
    await sql(
      `INSERT INTO ${schema}.turnwright_migrations SELECT max(format) + 1 FROM ${schema}.turnwright_migrations`,
    );
    await expect(open(schema).claim('main')).rejects.toMatchObject({ code: 'newer_format' });
    expect(await sql(`SELECT owner FROM ${schema}.conversations`)).toEqual([{ owner: '1' }]);
  });

  test("another program's schema is refused and left alone, and can be used once it is empty", async () => {
    const schema = newName();
    await sql(`CREATE SCHEMA ${schema}; CREATE TABLE ${schema}.orders (id int)`);
    const store = open(schema);
    await expect(store.peek('main')).rejects.toThrow(`"${schema}": the schema holds tables that are not a turnwright`);
    expect(await tablesIn(schema)).toBe(1);
    await sql(`DROP TABLE ${schema}.orders`);
    expect(await store.conversations()).toEqual([]);
  });

  test('a role that may not create tables is told so, and can use a store that is up to date', async () => {
    const schema = newName();
    await sql(`CREATE ROLE ${schema} LOGIN PASSWORD 'limited'`);
    const store = open(schema, urlWith({ username: schema, password: 'limited' }));
    await expect(store.claim('main')).rejects.toMatchObject({ code: 'denied' });
    await append(open(schema), 'first');
    await expect(store.history('main')).rejects.toMatchObject({ code: 'denied' });
    await sql(`GRANT USAGE ON SCHEMA ${schema} TO ${schema};
      GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA ${schema} TO ${schema}`);
    await append(store, 'second');
    expect(await textsIn(store)).toEqual(['first', 'second']);
  });
});

describe('a database that cannot be used', () => {
  test('is named by its cause, with no password', async () => {
    const latin = newName();
    await sql(`CREATE DATABASE ${latin} ENCODING 'LATIN1' TEMPLATE template0`);
    const causes = {
      denied: { password: 'not-the-password' },
      missing: { pathname: '/absent' },
      encoding: { pathname: `/${latin}` },
      unreachable: { port: await freePort() },
    };
    for (const [code, parts] of Object.entries(causes)) {
      const url = urlWith(parts);
      const error = await open(newName(), url)
        .peek('main')
        .catch((thrown) => thrown);
      expect(error).toMatchObject({ name: 'PostgresStoreError', code });
      expect(inspect(error)).not.toContain(new URL(url).password);
    }
  });

  test.each([undefined, '', 'agent.db', 'postgres://a:b#c@[', {}, { connectionString: undefined }])(
    'a connection of %j is a TypeError',
    (connection) =>
      expect(() => postgresStore(connection)).toThrow('postgresStore: connection: expected a postgres://'),
  );

  test.each(['p@ss/word', 'p@ss#word', 'p@ss?word', '1234/word=', 'p@ss/wo?rd'])(
    'the unescaped password %s is refused, since part of it would be taken for the host',
    (password) => {
      const url = `postgres://robot:${password}@127.0.0.1/agents`;
      for (const connection of [url, { connectionString: url }])
        expect(() => postgresStore(connection)).toThrow('with its password percent-encoded');
    },
  );

  test.each(['postgres://a:p@ss@127.0.0.1/db', 'postgres://127.0.0.1/db?user=a@b', 'postgres://a@/db?host=/run/pg'])(
    '%s is accepted',
    (url) => expect(postgresStore(url).close()).resolves.toBeUndefined(),
  );

  test('a schema that is not a plain name is a TypeError', () => {
    expect(() => postgresStore(databaseUrl, { schema: 'a"; --' })).toThrow('postgresStore: schema: expected up to 63');
  });

  test('closing finishes what was asked for, and refuses the rest', async () => {
    const store = open();
    const claims = Array.from({ length: 30 }, () => store.claim('main'));
    await store.close();
    expect(await Promise.all(claims)).toHaveLength(30);
    await expect(store.peek('main')).rejects.toMatchObject({ code: 'closed' });
  });
});

test('deleting leaves no row of the conversation', async () => {
  const schema = await releasedSchema();
  const store = open(schema);
  await store.write('done', { owner: 1, serial: 99, attachments: [{ key: '', text: '' }], audit: [{}] });
  for (const { conversation } of await store.conversations()) await store.delete(conversation);
  for (const table of ['conversations', 'messages', 'journal', 'attachments', 'audit']) {
    expect([table, await sql(`SELECT FROM ${schema}.${table}`)]).toEqual([table, []]);
  }
});

describe('the mailbox', () => {
  const item = (body, more = {}) => ({ id: randomUUID(), box: 'box', body, keepMs: 3_600_000, ...more });

  test('a follower gets each item once and in order, though every connection is dropped', async () => {
    const schema = newName();
    const [writer, reader] = [open(schema).mailbox, open(schema).mailbox];
    await writer.post([item('before')]);
    const heard = [];
    reader.follow('box', await reader.end('box'), (body) => heard.push(body));
    const items = Array.from({ length: 1200 }, (_, index) => item(`${index}\0`));
    await writer.post([...items, item('other', { box: 'other' })]);
    await expect.poll(() => heard.length).toBe(1200);
    await dropConnections();
    await writer.post([items[7], item('after')]);
    await expect.poll(() => heard.at(-1)).toBe('after');
    expect(heard).toEqual([...items.map(({ body }) => body), 'after']);
  });

  test('a follower misses nothing when writers race', async () => {
    const { mailbox } = open();
    const heard = [];
    mailbox.follow('box', 0, (body) => heard.push(body));
    const padding = () => Array.from({ length: 20_000 }, () => item('', { box: 'other' }));
    for (const round of [1, 2, 3]) {
      const slow = mailbox.post([item(`slow ${round}`), ...padding()]);
      const busy = { slow: true };
      void slow.then(() => (busy.slow = false));
      while (busy.slow) await mailbox.post([item('quick')]);
    }
    await mailbox.post([item('last')]);
    await expect.poll(() => heard.at(-1)).toBe('last');
    expect(heard).toEqual(await mailbox.read('box'));
  });

  test('expired items are swept, and the others stay until their box is discarded', async () => {
    const { mailbox } = open();
    await mailbox.post([item('old', { keepMs: 0 }), item('new')]);
    await expect.poll(() => mailbox.read('box')).toEqual(['new']);
    await mailbox.discard('box');
    expect([await mailbox.read('box'), await mailbox.end('box')]).toEqual([[], 0]);
  });
});
