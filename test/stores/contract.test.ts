import { sqliteStore } from 'turnwright/sqlite';
import { storeContract } from 'turnwright/testing';
import { describe, expect, test } from 'vitest';
import { memoryStore } from '../../src/stores/memory.ts';
import { heardThrough, newPath } from './fixtures.ts';

/** The members of a `Store` that agents can't share. */
const PLAIN = ['claim', 'write', 'history', 'peek', 'attachment', 'audit', 'conversations', 'close'];

/** Opens the file anew for each call, read-only where it can, so that only what reached the file counts. */
function reopenedStore(path) {
  void sqliteStore(path).close();
  const reopen =
    (method) =>
    async (...args) => {
      const opened = sqliteStore(path, { readOnly: method !== 'claim' && method !== 'write', synchronous: 'normal' });
      return opened[method](...args).finally(() => opened.close());
    };
  return Object.fromEntries(PLAIN.map((method) => [method, reopen(method)]));
}

describe.each([
  ['the memory store', memoryStore],
  ['the SQLite store', () => sqliteStore(newPath())],
  ['the SQLite store, heard through another', (path = newPath()) => heardThrough(sqliteStore(path), sqliteStore(path))],
  ['a plain store that reopens a SQLite file for each call', () => reopenedStore(newPath())],
])('%s', (_, makeStore) => {
  test.each(storeContract.map((each) => [each.name, each]))('%s', async (_name, each) => {
    await expect(each.run(makeStore)).resolves.toBeUndefined();
  });
});

const changingWrites = (change) => (inner) => ({ write: async (name, write) => inner.write(name, change(write)) });

const changingNames = (change) => (inner) =>
  Object.fromEntries(
    PLAIN.slice(0, 6).map((method) => [method, (name, ...args) => inner[method](change(name), ...args)]),
  );

const changingJson = (revive) =>
  changingWrites((write) => JSON.parse(JSON.stringify(write), (_, value) => revive(value)));

const changingText = (change) => changingJson((value) => (typeof value === 'string' ? change(value) : value));

const changingJoins =
  (change) =>
  ({ line }) => ({
    line: { ...line, join: (name, place, options = {}) => line.join(name, place, change(options)) },
  });

const changingMail =
  (change) =>
  ({ mailbox }) => ({
    mailbox: { ...mailbox, post: (items) => mailbox.post(items.map(change)) },
  });

/** Each fault: the start of the name of the case that must catch it, and the methods that differ from a good store. */
const faults = {
  'creates what it reads': ['an unknown conversation', (inner) => ({ peek: (name) => inner.claim(name) })],
  'starts with no state': [
    'a new conversation',
    (inner) => ({ claim: async (name) => ({ ...(await inner.claim(name)), state: null }) }),
  ],
  'gives the audit newest first': [
    'history, journal and audit',
    (inner) => ({ audit: async (name) => (await inner.audit(name)).reverse() }),
  ],
  'forgets state that a write omits': ['a write leaves alone', changingWrites((write) => ({ state: {}, ...write }))],
  'merges state': [
    'state is replaced',
    (inner) => ({
      write: async (name, write) =>
        inner.write(name, { ...write, state: { ...(await inner.peek(name)).state, ...write.state } }),
    }),
  ],
  'takes empty text for none': [
    'the last text',
    (inner) => ({ attachment: async (name, key) => (await inner.attachment(name, key)) || undefined }),
  ],
  'clears after it appends': [
    'clearing',
    changingWrites((write) => ({
      ...write,
      journal: write.journal.filter(({ scope }) => !write.clear?.includes(scope)),
    })),
  ],
  'drops equal messages': [
    'equal messages',
    (inner) => ({
      history: async (name) => [
        ...new Map((await inner.history(name)).map((one) => [JSON.stringify(one), one])).values(),
      ],
    }),
  ],
  'takes a limit of 0 for none': [
    'history gives the range',
    (inner) => ({ history: (name, { from, limit }) => inner.history(name, { from, limit: limit || Infinity }) }),
  ],
  'keeps the messages of a write that fails': [
    'a write that fails',
    (inner) => ({
      async write(name, { messages, ...rest }) {
        await inner.write(name, { owner: rest.owner, serial: rest.serial - 0.5, messages });
        await inner.write(name, JSON.parse(JSON.stringify(rest)));
      },
    }),
  ],
  'shows a write in two halves': [
    'a reader sees all',
    (inner) => ({
      async write(name, { messages, ...rest }) {
        await inner.write(name, { owner: rest.owner, serial: rest.serial - 0.5, messages });
        await inner.write(name, rest);
      },
    }),
  ],
  'applies a repeat': ['a repeated write', changingWrites((write) => ({ ...write, serial: performance.now() }))],
  'leaves the journal out of a claim': [
    'a claim gives',
    (inner) => ({ claim: async (name) => ({ ...(await inner.claim(name)), journal: [] }) }),
  ],
  'lets an old owner write': [
    'only the newest owner',
    (inner) => ({
      write: async (name, write) => inner.write(name, { ...write, owner: (await inner.claim(name)).owner }),
    }),
  ],
  'refuses with a plain error': [
    'nobody may write',
    (inner) => ({ write: (name, write) => inner.write(name, write).catch(() => Promise.reject(new Error('no'))) }),
  ],
  'claims in order to peek': ['reading does not take', (inner) => ({ peek: (name) => inner.claim(name) })],
  'gives claims made at once the same owner': [
    'of claims made at once',
    (inner) => {
      let claim;
      return { claim: (name) => (claim ??= inner.claim(name).finally(() => (claim = undefined))) };
    },
  ],
  'reads before it takes ownership': [
    'a write that races',
    (inner) => ({
      async claim(name) {
        const standing = await inner.peek(name);
        return { ...(await inner.claim(name)), ...standing };
      },
    }),
  ],
  'has one attachment table for all': [
    'conversations share no',
    (inner) => ({ attachment: (_, key) => inner.attachment('two', key) }),
  ],
  'lists names backwards': [
    'conversations are listed',
    (inner) => ({ conversations: async () => (await inner.conversations()).reverse() }),
  ],
  'folds the case of names': ['any string is a name', changingNames((name) => name.toLowerCase())],
  'cuts long names': ['any string is a name', changingNames((name) => name.slice(0, 255))],
  'cuts keys at NUL': ['any string is a key', changingText((text) => text.split('\0')[0])],
  'mends lone surrogates': ['any text', changingText((text) => text.toWellFormed())],
  'cuts large text': ['megabytes', changingText((text) => text.slice(0, 65_535))],
  'sorts keys': [
    'JSON keeps',
    changingJson((value) =>
      value?.constructor === Object
        ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => a.length - b.length))
        : value,
    ),
  ],
  'hands out a list that it goes on changing': [
    'what was read stays',
    (inner) => {
      const list = [];
      return {
        history: async () => list,
        write: (name, write) => inner.write(name, write).then(() => list.push(...write.messages)),
      };
    },
  ],
  'never truncates': ['truncating', changingWrites((write) => ({ ...write, truncate: undefined }))],
  'ignores given times': ['a message has the time', changingWrites((write) => ({ ...write, times: undefined }))],
  'dates a listing': [
    'updatedAt',
    (inner) => ({ conversations: async () => (await inner.conversations()).map((one) => ({ ...one, updatedAt: 0 })) }),
  ],
  'ignores after': [
    'a page',
    (inner) => ({ conversations: (page) => inner.conversations({ ...page, after: undefined }) }),
  ],
  'deletes no mail': ['deleting removes', changingMail((item) => ({ ...item, conversation: undefined }))],
  'counts owners anew after a deletion': [
    'deleting fences',
    () => {
      let store = memoryStore();
      return {
        claim: (name) => store.claim(name),
        write: (name, write) => store.write(name, write),
        delete: async () => void (store = memoryStore()),
      };
    },
  ],
  'never lets a place go': ['a line keeps', ({ line }) => ({ line: { ...line, leave: async () => {} } })],
  'lets everyone be first': ['of joins made at once', changingJoins(() => ({ ifBusy: 'takeOver' }))],
  'waits when told to reject': ['a join that rejects', changingJoins(() => ({}))],
  'waits when told to take over': ['a join that takes over', changingJoins(() => ({}))],
  'drops the records of a join': ['a join journals', changingJoins(({ ifBusy }) => ({ ifBusy }))],
  'has one line for all': [
    'any string names a line',
    ({ line }) => ({ line: { ...line, places: () => line.places('') } }),
  ],
  'calls a watcher that has stopped': [
    'a watcher',
    ({ line }) => ({ line: { ...line, watch: (...args) => (line.watch(...args), () => {}) } }),
  ],
  'posts a repeat': ['a box keeps', changingMail((item) => ({ ...item, id: `${performance.now()}` }))],
  'folds the case of boxes': [
    'any string names a box',
    changingMail((item) => ({ ...item, box: item.box.toLowerCase() })),
  ],
  'posts item by item': [
    'a post that fails',
    ({ mailbox }) => ({
      mailbox: {
        ...mailbox,
        async post(items) {
          for (const item of items) await mailbox.post([JSON.parse(JSON.stringify(item))]);
        },
      },
    }),
  ],
  'follows from the start': [
    'a follower',
    ({ mailbox }) => ({ mailbox: { ...mailbox, follow: (box, _after, onBody) => mailbox.follow(box, 0, onBody) } }),
  ],
};

describe('the contract', () => {
  test.each(Object.entries(faults))('fails a store that %s', async (_, [start, fault]) => {
    const inner = memoryStore();
    const run = storeContract.find(({ name }) => name.startsWith(start)).run(() => ({ ...inner, ...fault(inner) }));
    await expect(run).rejects.toHaveProperty('name', expect.stringMatching(/^(AssertionError|SupersededError)$/));
  });

  test('has no case that none of these faults fails', () => {
    const starts = Object.values(faults).map(([start]) => start);
    expect(storeContract.filter(({ name }) => !starts.some((start) => name.startsWith(start)))).toEqual([]);
  });

  test('closes the store of a case that fails', async () => {
    let closed = false;
    const broken = { peek: () => Promise.reject(new Error('down')), close: async () => void (closed = true) };
    await expect(storeContract[0].run(async () => broken)).rejects.toThrow('down');
    expect(closed).toBe(true);
  });
});
