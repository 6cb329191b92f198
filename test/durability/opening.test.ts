import { memoryStore } from 'turnwright';
import { expect, test } from 'vitest';
import { standIn } from '../stand-in/start.ts';
import { agentOn, compacted, idOf } from './long-conversation.mjs';

/** What a new agent reads from the store for one turn with a call: how often it calls each method, and how much it is given. */
async function costOfOpening(rounds) {
  const api = await standIn({}, { blocks: [{ call: 'look', id: idOf(7) }] });
  const store = memoryStore();
  await compacted(store, api.url, rounds);
  const cost = { calls: {}, messages: 0, characters: 0 };
  const counted = Object.entries(store)
    .filter(([, method]) => typeof method === 'function')
    .map(([name, method]) => [
      name,
      async (...args) => {
        const value = await method(...args);
        cost.calls[name] = (cost.calls[name] ?? 0) + 1;
        cost.characters += JSON.stringify(value)?.length ?? 0;
        if (name === 'history') cost.messages += value.length;
        return value;
      },
    ]);
  const turn = agentOn({ ...store, ...Object.fromEntries(counted), write: store.write.bind(store) }, api.url).send(
    'Look.',
  );
  const ids = [];
  turn.on('tool:completed', ({ callId }) => ids.push(callId));
  expect(await turn.result).toMatchObject({ status: 'completed', rounds: 2 });
  expect(ids).toEqual([expect.not.stringContaining(idOf(7))]);
  return cost;
}

test('opening a compacted conversation reads as much at 100,000 rounds as at 1,000: its live context', async () => {
  const [short, long] = [await costOfOpening(1000), await costOfOpening(100_000)];
  expect(long.calls).toEqual(short.calls);
  expect(long.messages).toBe(short.messages);
  expect(long.messages).toBeLessThan(250);
  expect(long.characters - short.characters).toBeLessThan(20);
});
