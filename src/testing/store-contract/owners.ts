import { deepEqual, equal, ok, rejects } from 'node:assert/strict';
import { notice } from '../../messages/messages.ts';
import { SupersededError } from '../../stores/store.ts';
import type { Store } from '../../stores/store.ts';
import { contents, expected, NAME, numbered, parts, take } from './fixtures.ts';
import type { Cases } from './fixtures.ts';

/** Claims, fencing and repeated writes. */
export const owners: Cases<Store> = {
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
};
