import {
  chmodSync,
  mkdirSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
  truncateSync,
  writeFileSync,
} from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { sqliteStore, SqliteStoreError } from 'turnwright/sqlite';
import { describe, expect, test } from 'vitest';
import {
  append,
  digestsBeside,
  filesBeside,
  newPath,
  newStoreFile,
  open,
  outsider,
  said,
  start,
  textsIn,
} from './fixtures.ts';

const modeOf = (path) => statSync(path).mode & 0o777;
const failure = (code, path) => expect.objectContaining({ code, path, message: expect.stringContaining(path) });
const crashAfter = (path, sql) => start('crash', [path, sql]).rest();

describe('a store file', () => {
  test('is marked with its application and format, and is in WAL mode', async () => {
    const header = readFileSync(await newStoreFile());
    expect([header.toString('latin1', 68, 72), header.readInt32BE(60), header[18]]).toEqual(['Turn', 2, 2]);
  });

  test.each([
    ['that is new', () => {}],
    ['that was an empty file open to all', (path) => writeFileSync(path, '', { mode: 0o644 })],
  ])('%s is private to its user, and so are its log and index', async (_, prepare) => {
    const path = newPath();
    prepare(path);
    await append(open(path), 'secret');
    expect([path, `${path}-wal`, `${path}-shm`].map(modeOf)).toEqual([0o600, 0o600, 0o600]);
  });

  test('is alone once closed, and takes no more calls', async () => {
    const path = newPath();
    const store = open(path);
    await append(store, 'first');
    await textsIn(store);
    await store.close();
    await expect(store.claim('main')).rejects.toEqual(failure('closed', path));
    expect(filesBeside(path)).toEqual(['agent.db']);
  });

  test('keeps its log short', async () => {
    const path = newPath();
    const store = open(path, { synchronous: 'normal' });
    for (let count = 0; count < 100; count++) await append(store, 'x'.repeat(200_000));
    expect(statSync(`${path}-wal`).size).toBeLessThan(7 * 2 ** 20);
    expect(await store.history('main')).toHaveLength(100);
  });

  test('gives back a long history of small and large messages in order, with exact times', async () => {
    const store = open(newPath());
    const messages = Array.from({ length: 2100 }, (_, at) => said(`${at}`.padEnd(at % 333 ? 0 : 20_000, 'é')));
    const times = messages.map((_, at) => 1_700_000_000_000 + at / 7);
    await store.write('main', { owner: (await store.claim('main')).owner, serial: 1, messages, times });
    expect([await store.history('main'), await store.times('main')]).toEqual([messages, times]);
    expect(await store.history('main', { from: 666, limit: 1001 })).toEqual(messages.slice(666, 1667));
  });

  test.each(["it's 100%41 #1?mode=memory", 'ü 你好.db'])('may be called %s', async (name) => {
    const path = newPath(name);
    await append(open(path), 'first');
    expect(filesBeside(path)).toEqual([name, `${name}-shm`, `${name}-wal`]);
  });

  test('may be reached through a link', async () => {
    const [path, link] = [newPath(), newPath('link.db')];
    await append(open(path), 'first');
    symlinkSync(path, link);
    await append(open(link), 'second');
    expect(await textsIn(open(link, { readOnly: true }))).toEqual(['first', 'second']);
  });

  test('is finished if the process that created it died halfway', async () => {
    const path = newPath();
    await crashAfter(path, 'PRAGMA application_id = 0x5475726e');
    await append(open(path), 'first');
    expect(await textsIn(open(path))).toEqual(['first']);
  });

  test('in a folder that the user may not write to is refused', async () => {
    const path = await newStoreFile();
    chmodSync(path, 0o666);
    chmodSync(dirname(path), 0o555);
    const reports = await start('read', [path, '{}']).rest();
    chmodSync(dirname(path), 0o700);
    expect(reports).toEqual([failure('denied', path)]);
  });

  test('answers for the right conversation after a read has failed', async () => {
    const path = await newStoreFile();
    const store = open(path);
    await append(store, 'theirs', 'other');
    const meddler = outsider(path, 'ALTER TABLE conversations RENAME TO elsewhere');
    await expect(store.history('other')).rejects.toEqual(failure('damaged', path));
    meddler.exec('ALTER TABLE elsewhere RENAME TO conversations');
    expect(await textsIn(store)).toEqual(['first']);
  });

  test('that was deleted takes no more writes', async () => {
    const path = newPath();
    const store = open(path);
    for (const name of filesBeside(path)) rmSync(join(dirname(path), name));
    await expect(append(store, 'lost')).rejects.toEqual(failure('missing', path));
    open(path);
    await expect(append(store, 'lost, though a new store is there')).rejects.toEqual(failure('missing', path));
  });

  test('that was deleted without its log takes no more writes', async () => {
    const path = newPath();
    const store = open(path);
    rmSync(path);
    await expect(append(store, 'lost')).rejects.toEqual(failure('missing', path));
  });
});

describe.each([{ readOnly: false }, { readOnly: true }])('with %o', (options) => {
  const table = 'CREATE TABLE notes (text); INSERT INTO notes VALUES (zeroblob(100000));';
  const upgrade = 'PRAGMA user_version = 3';
  const fromStore = (change) => async (path) => {
    await sqliteStore(path).close();
    await change(path);
  };

  test.each([
    ['text', 'not_a_store', (path) => writeFileSync(path, 'Dear diary,\n'.repeat(500))],
    ['one byte, which SQLite takes for an empty database', 'not_a_store', (path) => writeFileSync(path, '\n')],
    ["another program's database", 'not_a_store', (path) => crashAfter(path, `${table} PRAGMA user_version = 1`)],
    ['one in WAL mode', 'not_a_store', (path) => outsider(path, `PRAGMA journal_mode = WAL; ${table}`).close()],
    ['one that is all in its log', 'not_a_store', (path) => crashAfter(path, `PRAGMA journal_mode = WAL; ${table}`)],
    [
      'one that died in a transaction',
      'not_a_store',
      (path) => crashAfter(path, `${table} PRAGMA cache_size = 1; BEGIN; UPDATE notes SET text = randomblob(100000)`),
    ],
    ['a newer format', 'newer_format', fromStore((path) => outsider(path, upgrade).close())],
    ['a newer format that only the log shows', 'newer_format', fromStore((path) => crashAfter(path, upgrade))],
    ['half a store', 'damaged', fromStore((path) => truncateSync(path, 3 * 4096))],
  ])('a file is refused by name and left untouched: %s', async (_, code, prepare) => {
    const path = newPath();
    await Promise.resolve(prepare(path));
    chmodSync(path, 0o644);
    const before = digestsBeside(path);
    expect(() => sqliteStore(path, options)).toThrow(failure(code, path));
    expect([digestsBeside(path), modeOf(path)]).toEqual([before, 0o644]);
  });

  test('a missing folder is named, and not created', () => {
    const folder = newPath('absent');
    const path = join(folder, 'agent.db');
    expect(() => sqliteStore(path, options)).toThrow(SqliteStoreError);
    expect(() => sqliteStore(path, options)).toThrow(`"${path}": the file or its folder does not exist`);
    expect(filesBeside(folder)).toEqual([]);
  });

  test('a folder is refused', () => {
    const path = newPath();
    mkdirSync(path);
    expect(() => sqliteStore(path, options)).toThrow(failure('not_a_store', path));
  });

  test('a file that the user may not read is refused', async () => {
    const path = await newStoreFile();
    chmodSync(path, 0);
    expect(await start('read', [path, JSON.stringify(options)]).rest()).toEqual([failure('denied', path)]);
  });

  test('an open store stops once a newer version has upgraded its file', async () => {
    const path = await newStoreFile();
    const store = open(path, options);
    outsider(path, upgrade);
    await expect(store.history('main')).rejects.toThrow('its format is 3, and this version reads 2');
  });

  test('a damaged message is an error, and the rest can be read', async () => {
    const path = await newStoreFile();
    const writer = open(path);
    await append(writer, 'whole', 'other');
    await writer.close();
    const bytes = readFileSync(path);
    bytes[bytes.indexOf('first')] = 0xff;
    writeFileSync(path, bytes);
    const store = open(path, options);
    await expect(store.history('main')).rejects.toEqual(failure('damaged', path));
    expect(await textsIn(store, 'other')).toEqual(['whole']);
  });
});

describe('a read-only store', () => {
  test.each([
    ['that was closed', async () => {}],
    ['whose writer died', (path) => crashAfter(path, 'UPDATE conversations SET owner = owner + 1')],
  ])('reads a file %s, and creates and changes nothing', async (_, prepare) => {
    const path = await newStoreFile();
    await prepare(path);
    const before = digestsBeside(path);
    const store = open(path, { readOnly: true });
    expect(await textsIn(store)).toEqual(['first']);
    await expect(store.claim('main')).rejects.toEqual(failure('read_only', path));
    await expect(store.write('main', { owner: 1, serial: 2 })).rejects.toEqual(failure('read_only', path));
    await store.close();
    expect(digestsBeside(path)).toEqual(before);
  });

  test('follows writers that come and go', async () => {
    const path = await newStoreFile();
    const reader = open(path, { readOnly: true });
    const writer = open(path);
    await append(writer, 'second');
    expect(await textsIn(reader)).toEqual(['first', 'second']);
    await append(writer, 'third');
    await writer.close();
    expect(await textsIn(reader)).toEqual(['first', 'second', 'third']);
    expect(filesBeside(path)).toEqual([basename(path)]);
  });

  test('reads again if another program writes in the middle of a read', async () => {
    const path = await newStoreFile();
    let arrival;
    // The store serialises the name once its read has begun.
    const name = {
      toJSON() {
        arrival ??= outsider(
          path,
          `INSERT INTO messages (conversation, position, message) VALUES (1, 1, '${JSON.stringify(said('second'))}')`,
        );
        return 'main';
      },
    };
    expect(await textsIn(open(path, { readOnly: true }), name)).toEqual(['first', 'second']);
  });

  test('needs no right to write, where a writer does', async () => {
    const path = await newStoreFile();
    chmodSync(path, 0o444);
    chmodSync(dirname(path), 0o755);
    expect(await start('read', [path, '{"readOnly":true}']).rest()).toEqual([1]);
    expect(await start('read', [path, '{}']).rest()).toEqual([failure('denied', path)]);
  });

  test('makes no store of a missing or empty file', () => {
    const path = newPath();
    expect(() => sqliteStore(path, { readOnly: true })).toThrow(failure('missing', path));
    expect(filesBeside(path)).toEqual([]);
    writeFileSync(path, '');
    expect(() => sqliteStore(path, { readOnly: true })).toThrow(failure('not_a_store', path));
    expect(statSync(path).size).toBe(0);
  });
});

describe('a full disk', () => {
  test('fails the write, and loses none that was acknowledged', async () => {
    const path = newPath();
    const reports = await start('write', [path, 'main', '1000', '5000'], { fileBlocks: '600' }).rest();
    expect(reports.pop()).toEqual({ code: 'io', path, message: expect.stringMatching(/agent\.db.*disk may be full/) });
    const count = reports.length;
    expect(count).toBeGreaterThan(0);
    const store = open(path);
    expect(await store.peek('main')).toEqual({
      length: count,
      state: { count },
      journal: [{ scope: 'round', fact: { count } }],
    });
    await append(store, 'there is room again');
    expect(await textsIn(store)).toHaveLength(count + 1);
  });

  test('loses nothing when the log cannot be folded into the file', async () => {
    const path = newPath();
    const reports = await start('write', [path, 'main', '1000', '50000'], { fileBlocks: '12000' }).rest();
    expect(reports.pop()).toMatchObject({ code: 'io' });
    expect(statSync(`${path}-wal`).size, 'the log itself had room').toBeLessThan(12_000 * 512);
    expect((await textsIn(open(path))).map(Number)).toEqual(reports);
  });

  test.each(['0', '2', '16', '70'])('with room for %s blocks leaves a file that opens later', async (fileBlocks) => {
    const path = newPath();
    const reports = await start('write', [path, 'main', '1', '100000'], { fileBlocks }).rest();
    expect(reports).toEqual([failure('io', path)]);
    await append(open(path), 'first');
    expect(await textsIn(open(path))).toEqual(['first']);
  });
});

describe('bad input', () => {
  test.each([
    ['libsql://127.0.0.1/agent', 'not a URL'],
    ['HTTP://127.0.0.1/agent', 'not a URL'],
    ['file:agent.db?mode=memory', 'not a URL'],
    [':memory:', 'memoryStore()'],
    ['a\0b', 'NUL'],
    ['', 'sqliteStore: path'],
    [undefined, 'sqliteStore: path'],
  ])('the path %j is refused', (path, message) => {
    expect(() => sqliteStore(path)).toThrow(message);
  });

  test.each([{ readonly: true }, { synchronous: 'off' }, { lockTimeoutMs: -1 }])('%o is refused by name', (options) => {
    const path = newPath();
    expect(() => sqliteStore(path, options)).toThrow(Object.keys(options)[0]);
    expect(filesBeside(path)).toEqual([]);
  });

  test.each([{ from: -1 }, { from: 0.5 }, { limit: NaN }])('the range %o is refused by name', async (range) => {
    await expect(open(newPath()).history('main', range)).rejects.toThrow(`history: ${Object.keys(range)[0]}`);
  });
});
