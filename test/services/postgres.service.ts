import { randomUUID } from 'node:crypto';
import { inspect } from 'node:util';
import pg from 'pg';
import { postgresStore } from 'turnwright/postgres';
import { storeContract } from 'turnwright/testing';
import { describe, expect, onTestFinished, test } from 'vitest';
import { latch, move, setUp } from '../harness.ts';
import { append, said, textsIn } from '../stores/fixtures.ts';
import { databaseUrl, newName, open, sql, start } from './fixtures.ts';
import { freePort } from './servers.mjs';

const urlWith = (parts) => Object.assign(new URL(databaseUrl), parts).href;
const tablesIn = async (schema) => (await sql('SELECT FROM pg_tables WHERE schemaname = $1', schema)).length;
const dropConnections = () =>
  sql("SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE application_name = 'turnwright'");

test.each(storeContract.map((each) => [each.name, each]))('%s', async (_name, each) => {
  await expect(each.run(() => open())).resolves.toBeUndefined();
});

describe('two owners', () => {
  test('may migrate one schema and claim one conversation at the same moment, from separate processes', async () => {
    const racers = [1, 2].map(() => start('racer.mjs', { databaseUrl }));
    for (const { kill } of racers) onTestFinished(kill);
    await Promise.all(racers.map((racer) => racer.next()));
    for (const schema of Array.from({ length: 15 }, newName)) {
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
    expect(await another({ store: open(schema) }).send('Wait.').result).toMatchObject({ status: 'completed' });
    taken.open();
    expect(await older.result).toMatchObject({ status: 'failed', stopReason: 'superseded' });
    expect(ran).toEqual([]);
  });
});

describe('migrations', () => {
  test('an older format is brought up to date, and keeps its conversations', async () => {
    const schema = newName();
    await append(open(schema), 'first');
    await sql(`DROP TABLE ${schema}.letters; DELETE FROM ${schema}.turnwright_migrations WHERE format > 1`);
    const store = open(schema);
    expect(await store.mailbox.read('box')).toEqual([]);
    expect(await textsIn(store)).toEqual(['first']);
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

describe('the mailbox', () => {
  const letter = (body, more = {}) => ({ id: randomUUID(), box: 'box', body, keepMs: 3_600_000, ...more });

  test('a follower gets each letter once and in order, though every connection is dropped', async () => {
    const schema = newName();
    const [writer, reader] = [open(schema).mailbox, open(schema).mailbox];
    await writer.post([letter('before')]);
    const heard = [];
    reader.follow('box', await reader.end('box'), (body) => heard.push(body));
    const letters = Array.from({ length: 1200 }, (_, index) => letter(`${index}\0`));
    await writer.post([...letters, letter('other', { box: 'other' })]);
    await expect.poll(() => heard.length).toBe(1200);
    await dropConnections();
    await writer.post([letters[7], letter('after')]);
    await expect.poll(() => heard.at(-1)).toBe('after');
    expect(heard).toEqual([...letters.map(({ body }) => body), 'after']);
  });

  test('a follower misses nothing when writers race', async () => {
    const { mailbox } = open();
    const heard = [];
    mailbox.follow('box', 0, (body) => heard.push(body));
    const padding = () => Array.from({ length: 20_000 }, () => letter('', { box: 'other' }));
    for (const round of [1, 2, 3]) {
      const slow = mailbox.post([letter(`slow ${round}`), ...padding()]);
      const busy = { slow: true };
      void slow.then(() => (busy.slow = false));
      while (busy.slow) await mailbox.post([letter('quick')]);
    }
    await mailbox.post([letter('last')]);
    await expect.poll(() => heard.at(-1)).toBe('last');
    expect(heard).toEqual(await mailbox.read('box'));
  });

  test('expired letters are swept, and the others stay until their box is discarded', async () => {
    const { mailbox } = open();
    await mailbox.post([letter('old', { keepMs: 0 }), letter('new')]);
    await expect.poll(() => mailbox.read('box')).toEqual(['new']);
    await mailbox.discard('box');
    expect([await mailbox.read('box'), await mailbox.end('box')]).toEqual([[], 0]);
  });
});
