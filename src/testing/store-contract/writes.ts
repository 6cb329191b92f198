import { deepEqual, equal, notDeepEqual } from 'node:assert/strict';
import { notice } from '../../messages/messages.ts';
import type { Store } from '../../stores/store.ts';
import { contents, expected, NAME, numbered, parts, take } from './fixtures.ts';
import type { Cases } from './fixtures.ts';

/** What is written is read back. */
export const writes: Cases<Store> = {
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

  async 'conversations are listed by name, with their length and whether the journal holds anything'(store) {
    await (
      await take(store, 'running')
    )(parts('a'));
    await store.claim('new');
    const write = await take(store, 'done');
    await write(parts('a'));
    await write({ messages: [notice('b')], clear: ['a'] });
    const listed = await store.conversations();
    deepEqual(
      listed.map(({ conversation, length, unfinished }) => ({ conversation, length, unfinished })),
      [
        { conversation: 'done', length: 2, unfinished: false },
        { conversation: 'new', length: 0, unfinished: false },
        { conversation: 'running', length: 1, unfinished: true },
      ],
    );
  },

  async 'what was read stays as it was when more is written'(store) {
    const claim = await store.claim(NAME);
    await store.write(NAME, { owner: claim.owner, serial: 1, ...parts('first') });
    const read = await contents(store);
    await store.write(NAME, { owner: claim.owner, serial: 2, ...parts('second') });
    deepEqual([claim.journal, claim.state, read], [[], {}, expected('first')]);
  },
};
