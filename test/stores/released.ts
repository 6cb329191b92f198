// Version 0.1.0 wrote the same conversations to released.sqlite and released.sql, and was killed. Never regenerate them.
import { expect } from 'vitest';
import { logging } from '../durability/setup.ts';
import { inputsOf, resultsOf, setUp } from '../harness.ts';

export const RELEASED_NAMES = ['crashed', 'done', 'nul\0', 'parked', '🤖', '\uffff'];

/** What a store that holds those conversations reads as, migrated or not. */
export async function expectReleasedContents(store) {
  const listed = await store.conversations();
  expect(listed.map(({ conversation }) => conversation)).toEqual(RELEASED_NAMES);
  expect(listed.map(({ length }) => length)).toEqual([1, 4, 2, 1, 2, 2]);
  for (const { updatedAt } of listed) expect(Math.abs(updatedAt - Date.now())).toBeLessThan(600_000);
  expect(await store.conversations({ after: 'done', limit: 2 })).toEqual(listed.slice(2, 4));
  expect(await store.conversations({ prefix: '🤖' })).toEqual([listed[4]]);
  expect(inputsOf(await store.history('done'))).toEqual(['PRIVATE-QUESTION']);
  expect(await store.times('done', { from: 1 })).toEqual([null, null, null]);
  expect([await store.line.places('parked'), await store.mailbox.end('unused')]).toEqual([[], 0]);
}

/** The parked call runs once it is approved, and the one that was running is not run again. */
export async function expectReleasedTurnsToGoOn(store) {
  const [paid, shipped] = [[], []];
  const tools = { pay: logging(paid, () => 'paid', { needsApproval: true }), ship: logging(shipped) };
  const world = await setUp([], { store, tools, conversation: 'parked' });
  const parked = await world.agent.resume();
  expect(parked.approvals()).toMatchObject([{ callId: 'pay_1', input: { cents: 500 } }]);
  parked.approve('pay_1');
  expect(await parked.result).toMatchObject({ stopReason: 'end_turn' });
  const crashed = world.another({ conversation: 'crashed' });
  expect(await (await crashed.resume()).result).toMatchObject({ stopReason: 'end_turn' });
  expect(resultsOf(await crashed.history())).toMatchObject([{ toolUseId: 'ship_1', isError: true }]);
  expect([paid.length, shipped.length]).toEqual([1, 0]);
  await world.followUp(crashed);
}
