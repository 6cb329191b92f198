import { deepEqual, equal, notDeepEqual, ok, rejects } from 'node:assert/strict';
import { notice } from '../messages/messages.ts';
import type { Message } from '../messages/messages.ts';
import { SupersededError } from '../stores/store.ts';
import type { AuditRecord, JournalRecord, Store, Write } from '../stores/store.ts';

/** One promise of the `Store` interface, as a test. */
export interface StoreContractCase {
  name: string;
  /** Rejects if the store breaks the promise. `makeStore` gives a store with nothing in it, which the case closes. */
  run(makeStore: () => Store | Promise<Store>): Promise<void>;
}

type Parts = Required<Omit<Write, 'owner' | 'serial'>>;

const NAME = 'main';

/** Strings that databases cut, mend, fold or obey. Neighbours differ only in what would be lost. */
const AWKWARD = [
  ['', ' ', 'a', 'a ', 'A', '1', '1.0', 'null', '__proto__'],
  ['a\0b', 'a\0c', '\\u0000', '\ud800', '\udc00', '\ufffd', '\ufeffa', '\r\n', '\n'],
  ["'); --", '"a"', '\\', '%', '_', '$1?', 'a/../b'],
  ['\u00e9', 'e\u0301', 'привет', '你好', 'مرحبا', '🤖'],
  [`${'long'.repeat(2500)}1`, `${'long'.repeat(2500)}2`],
].flat();

/** Every promise of the `Store` interface, as cases that any test runner can run. */
export const storeContract: readonly StoreContractCase[] = Object.entries<(store: Store) => Promise<void>>({
  async 'an unknown conversation reads as empty, and reading does not create it'(store) {
    deepEqual(await contents(store), expected());
    deepEqual(await store.conversations(), []);
  },

  async 'a new conversation is empty, and a write with no parts leaves it so'(store) {
    const { owner, length, state, journal } = await store.claim(NAME);
    deepEqual({ length, state, journal }, { length: 0, state: {}, journal: [] });
    await store.write(NAME, { owner, serial: 1 });
    await store.write(NAME, { owner, serial: 2, messages: [], clear: [], journal: [], attachments: [], audit: [] });
    deepEqual(await contents(store), expected());
  },

  async 'history, journal and audit are appended in order, and state and attachments are replaced'(store) {
    const write = await take(store);
    const tags = numbered(12).reverse();
    for (const tag of tags) await write(parts(tag));
    deepEqual(await contents(store), expected(...tags));
  },

  async 'a write leaves alone the parts that it does not name'(store) {
    const write = await take(store);
    await write(parts('first'));
    await write({ messages: [notice('second')] });
    deepEqual(await contents(store), { ...expected('first'), length: 2, history: [notice('first'), notice('second')] });
  },

  async 'state is replaced whole, even by an empty one'(store) {
    const write = await take(store);
    for (const state of [{ a: 1 }, { b: 2 }, {}]) {
      await write({ state });
      deepEqual((await store.peek(NAME)).state, state);
    }
  },

  async 'the last text given for a key wins, within one write too'(store) {
    const write = await take(store);
    await write({ attachments: ['kept', 'key'].map((key) => ({ key, text: 'old' })) });
    await write({ attachments: ['newer', ''].map((text) => ({ key: 'key', text })) });
    equal(await store.attachment(NAME, 'key'), '');
    equal(await store.attachment(NAME, 'kept'), 'old');
    equal(await store.attachment(NAME, 'other'), undefined);
  },

  async 'clearing removes the scopes named, before the same write appends to the journal'(store) {
    const write = await take(store);
    const scopes = ['z', 'round', 'a', 'round:2', 'post', 'z', 'round'];
    const old = scopes.map((scope, index) => ({ scope, fact: { index } }));
    const added = { scope: 'round', fact: { index: 7 } };
    await write({ journal: old });
    await write({ clear: ['round', 'post', 'unused'], journal: [added] });
    deepEqual((await store.peek(NAME)).journal, [old[0], old[2], old[3], old[5], added]);
  },

  async 'equal messages and records are all kept'(store) {
    const write = await take(store);
    await write(parts('twin'));
    await write(parts('twin'));
    deepEqual(await contents(store), expected('twin', 'twin'));
  },

  async 'history gives the range asked for'(store) {
    const write = await take(store);
    const all = numbered(250).map(notice);
    await write({ messages: all.slice(0, 7) });
    await write({ messages: all.slice(7) });
    deepEqual(await store.history(NAME, {}), all);
    deepEqual(await store.history(NAME, { limit: 9 }), all.slice(0, 9));
    for (const from of [0, 1, 7, 249, 250, 9999]) {
      deepEqual(await store.history(NAME, { from }), all.slice(from));
      for (const limit of [0, 1, 101, 9999]) {
        deepEqual(await store.history(NAME, { from, limit }), all.slice(from, from + limit));
      }
    }
  },

  async 'a write that fails changes nothing, and may be made again'(store) {
    // JSON has no BigInt, so a store that serialises fails partway. One that doesn't must take the whole write.
    const bad = { value: 1n } as never;
    for (const part of ['messages', 'journal', 'state', 'attachments', 'audit'] as const) {
      const { owner } = await store.claim(part);
      await store.write(part, { owner, serial: 1, ...parts('first') });
      const good = { owner, serial: 2, ...parts('second'), clear: ['first'] };
      const spoilt = {
        messages: [...good.messages, { ...notice(''), content: [bad] }],
        journal: [...good.journal, { scope: 'second', fact: bad }],
        state: bad,
        attachments: [...good.attachments, { key: 'bad', text: bad }],
        audit: [...good.audit, { verdict: 'staged', position: 0, results: [bad] }],
      };
      const [outcome] = await Promise.allSettled([store.write(part, { ...good, [part]: spoilt[part] })]);
      if (outcome.status === 'rejected') {
        deepEqual(await contents(store, part), expected('first'));
        await store.write(part, good);
      }
      const { history, journal, state, attachment, audit } = await contents(store, part);
      deepEqual(
        [history[1], journal[0], attachment, audit[1]],
        [good.messages[0], good.journal[0], 'second', good.audit[0]],
      );
      notDeepEqual(state, parts('first').state);
    }
  },

  async 'a reader sees all of a write or none of it'(store) {
    const write = await take(store);
    for (const tag of numbered(20)) {
      const [before, , after] = await Promise.all([store.peek(NAME), write(parts(tag)), store.peek(NAME)]);
      for (const seen of [before, after]) {
        const { state, journal } = expected(...numbered(seen.length));
        deepEqual([seen.state, seen.journal], [state, journal]);
      }
    }
  },

  async 'a repeated write is acknowledged and changes nothing'(store) {
    const { owner } = await store.claim(NAME);
    const first = { owner, serial: 1, ...parts('first') };
    await Promise.all([store.write(NAME, first), store.write(NAME, first)]);
    await store.write(NAME, { owner, serial: 3, ...parts('third') });
    for (const serial of [1, 2, 3]) await store.write(NAME, { owner, serial, ...parts('other'), clear: ['first'] });
    deepEqual(await contents(store), expected('first', 'third'));
  },

  async 'a claim gives a greater owner and the standing, and serials start again'(store) {
    let last = -Infinity;
    for (const tag of numbered(3)) {
      const { owner, ...standing } = await store.claim(NAME);
      ok(owner > last, `owner ${owner} came after owner ${last}`);
      deepEqual(standing, await store.peek(NAME));
      await store.write(NAME, { owner, serial: 1, ...parts(tag) });
      last = owner;
    }
    deepEqual(await contents(store), expected(...numbered(3)));
  },

  async 'only the newest owner may write, or even repeat a write'(store) {
    const old = await store.claim(NAME);
    await store.write(NAME, { owner: old.owner, serial: 1, ...parts('first') });
    const { owner } = await store.claim(NAME);
    await store.write(NAME, { owner, serial: 1 });
    for (const other of [old.owner, owner + 1]) {
      await rejects(store.write(NAME, { owner: other, serial: 9 }), SupersededError);
      for (const serial of [1, 2]) {
        const write = { owner: other, serial, ...parts('late'), clear: ['first'] };
        await rejects(store.write(NAME, write), SupersededError);
      }
    }
    await store.write(NAME, { owner, serial: 2, ...parts('second') });
    deepEqual(await contents(store), expected('first', 'second'));
  },

  async 'nobody may write to a conversation that was never claimed'(store) {
    for (const owner of [0, 1]) {
      await rejects(store.write(NAME, { owner, serial: 1, ...parts('stray') }), SupersededError);
    }
    deepEqual(await store.conversations(), []);
  },

  async 'reading does not take a conversation'(store) {
    const write = await take(store);
    await contents(store);
    await store.conversations();
    await write(parts('first'));
    deepEqual(await contents(store), expected('first'));
  },

  async 'of claims made at once, all succeed and one may write'(store) {
    const claims = await Promise.all(numbered(8).map(() => store.claim(NAME)));
    const owners = claims.map(({ owner }) => owner);
    equal(new Set(owners).size, owners.length);
    await Promise.allSettled(owners.map((owner) => store.write(NAME, { owner, serial: 1, ...parts(`${owner}`) })));
    deepEqual(await contents(store), expected(`${Math.max(...owners)}`));
  },

  async 'a write that races a claim is either in that claim or refused'(store) {
    for (const tag of numbered(20)) {
      const write = await take(store);
      const early = Number(tag) % 2 ? store.claim(NAME) : undefined;
      const [[outcome], claim] = await Promise.all([
        Promise.allSettled([write(parts(tag))]),
        early ?? store.claim(NAME),
      ]);
      if (outcome.status === 'rejected') ok(outcome.reason instanceof SupersededError, String(outcome.reason));
      equal(claim.state.tag === tag, outcome.status === 'fulfilled');
      equal(claim.length, (await store.peek(NAME)).length);
    }
  },

  async 'conversations share no owner, serial, scope or key'(store) {
    const writeOne = await take(store, 'one');
    await store.claim('two');
    const writeTwo = await take(store, 'two');
    await Promise.all([writeOne(parts('a')), writeTwo(parts('b'))]);
    await writeTwo({ ...parts('c'), clear: ['a'] });
    deepEqual(await contents(store, 'one'), expected('a'));
    deepEqual(await contents(store, 'two'), expected('b', 'c'));
    deepEqual(await store.history('two', { from: 1 }), [notice('c')]);
  },

  async 'conversations are listed by name, with their length and whether the journal holds anything'(store) {
    await (
      await take(store, 'running')
    )(parts('a'));
    await store.claim('new');
    const write = await take(store, 'done');
    await write(parts('a'));
    await write({ messages: [notice('b')], clear: ['a'] });
    deepEqual(await store.conversations(), [
      { conversation: 'done', length: 2, unfinished: false },
      { conversation: 'new', length: 0, unfinished: false },
      { conversation: 'running', length: 1, unfinished: true },
    ]);
  },

  async 'any string is a name of its own'(store) {
    for (const [index, name] of AWKWARD.entries()) await (await take(store, name))(parts(`${index}`));
    for (const [index, name] of AWKWARD.entries()) deepEqual(await contents(store, name), expected(`${index}`));
    const names = (await store.conversations()).map(({ conversation }) => conversation);
    deepEqual(names, AWKWARD.toSorted());
  },

  async 'any string is a key of its own, and a scope of its own'(store) {
    const write = await take(store);
    const journal = AWKWARD.map((scope) => ({ scope, fact: {} }));
    await write({ journal, attachments: AWKWARD.map((key, index) => ({ key, text: `${index}` })) });
    for (const [index, text] of AWKWARD.entries()) {
      equal(await store.attachment(NAME, text), `${index}`);
      await write({ clear: [text] });
      deepEqual((await store.peek(NAME)).journal, journal.slice(index + 1));
    }
  },

  async 'any text comes back as it was'(store) {
    for (const [index, text] of AWKWARD.entries()) {
      await (
        await take(store, `${index}`)
      )(parts(text));
      deepEqual(await contents(store, `${index}`), expected(text));
    }
  },

  async 'megabytes of text and thousands of messages fit in one write'(store) {
    const large = 'línea "1"\n'.repeat(200_000);
    await (
      await take(store)
    )({ ...parts(large), journal: [{ scope: 'round', fact: { large } }] });
    const stored = { ...expected(large), journal: [{ scope: 'round', fact: { large } }] };
    ok(JSON.stringify(await contents(store)) === JSON.stringify(stored), 'large text came back changed');
    const messages = numbered(12_000).map(notice);
    await (
      await take(store, 'many')
    )({ messages });
    deepEqual(await store.history('many'), messages);
  },

  async 'JSON keeps its values and the order of its keys'(store) {
    // A provider's prompt cache and its signatures depend on the bytes that are sent again.
    const input = {
      zebra: [null, true, 0.1, 1e21, 5e-324, Number.MAX_SAFE_INTEGER, '2027-01-01T00:00:00.000Z', [], {}],
      apple: { longer: 1, b: 2, a: 3 },
      ...Object.fromEntries(AWKWARD.map((key) => [key, key])),
    };
    const call = { type: 'tool_use', name: 'move', input, id: 'call_1' } as const;
    const message: Message = { role: 'assistant', kind: 'response', provider: 'p', model: 'm', content: [call] };
    await (
      await take(store)
    )({ messages: [message], journal: [{ scope: 'round', fact: input }], state: input });
    const { history, journal, state } = await contents(store);
    equal(JSON.stringify([history, journal[0]?.fact, state]), JSON.stringify([[message], input, input]));
  },

  async 'what was read stays as it was when more is written'(store) {
    const claim = await store.claim(NAME);
    await store.write(NAME, { owner: claim.owner, serial: 1, ...parts('first') });
    const read = await contents(store);
    await store.write(NAME, { owner: claim.owner, serial: 2, ...parts('second') });
    deepEqual([claim.journal, claim.state, read], [[], {}, expected('first')]);
  },
}).map(([name, check]) => ({
  name,
  async run(makeStore) {
    const store = await makeStore();
    try {
      await check(store);
    } finally {
      await store.close();
    }
  },
}));

interface Contents {
  length: number;
  state: Parts['state'];
  journal: JournalRecord[];
  history: Message[];
  attachment: string | undefined;
  audit: AuditRecord[];
}

function numbered(count: number): string[] {
  return Array.from({ length: count }, (_, index) => `${index}`);
}

/** Claims a conversation, and gives a function that makes the new owner's next write. */
async function take(store: Store, name = NAME): Promise<(parts: Partial<Parts>) => Promise<void>> {
  const { owner } = await store.claim(name);
  let serial = 0;
  return (given) => store.write(name, { owner, serial: ++serial, ...given });
}

/** Something for every part of a conversation, each marked with `tag`. */
function parts(tag: string): Parts {
  const result = { type: 'tool_result', toolUseId: 'call_1', toolName: 'move', content: tag } as const;
  return {
    messages: [notice(tag)],
    clear: [],
    journal: [{ scope: tag, fact: { tag } }],
    state: { tag },
    attachments: [{ key: 'key', text: tag }],
    audit: [{ verdict: 'staged', position: 0, results: [result] }],
  };
}

/** What a conversation holds once the `parts` of these tags have been written to it. */
function expected(...tags: string[]): Contents {
  const writes = tags.map(parts);
  return {
    length: tags.length,
    state: writes.at(-1)?.state ?? {},
    journal: writes.flatMap(({ journal }) => journal),
    history: writes.flatMap(({ messages }) => messages),
    attachment: tags.at(-1),
    audit: writes.flatMap(({ audit }) => audit),
  };
}

async function contents(store: Store, name = NAME): Promise<Contents> {
  const { length, state, journal } = await store.peek(name);
  const history = await store.history(name);
  const attachment = await store.attachment(name, 'key');
  return { length, state, journal, history, attachment, audit: await store.audit(name) };
}
