import { deepEqual, equal, ok } from 'node:assert/strict';
import { notice } from '../../messages/messages.ts';
import type { Message } from '../../messages/messages.ts';
import type { Store } from '../../stores/store.ts';
import { AWKWARD, contents, expected, NAME, numbered, parts, take } from './fixtures.ts';
import type { Cases } from './fixtures.ts';

/** Any string and any JSON survive. */
export const values: Cases<Store> = {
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
};
