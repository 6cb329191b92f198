import { createAgent } from 'turnwright';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { watch } from '../harness.ts';
import { picture, showing } from '../repair/world.ts';
import { reciter } from './reciter.ts';
import { DIALECTS, startLlamaCpp, startOllama } from './servers.ts';

/** The reciter has a token for each byte, so a dozen of these overflow the window. */
const CONTEXT = 4096;
const message = (n) => `Message ${n}.`.padEnd(400, '.');

/** An agent with default settings, but for the wait between retries. */
function chatWith(model) {
  const agent = createAgent({ model, retry: { baseMs: 0 } });
  onTestFinished(() => agent.close());
  return async (input) => {
    const turn = watch(agent.send(input));
    const { error, speech } = await turn.result;
    if (error) throw error;
    expect(speech).toBe('All right.');
    return turn;
  };
}

function serving(start) {
  const server = { url: '', stop: async () => {} };
  beforeAll(async () => void Object.assign(server, await start(reciter(['All', ' right.']), { context: CONTEXT })));
  afterAll(() => server.stop());
  return server;
}

describe('llama.cpp', () => {
  const server = serving(startLlamaCpp);

  describe.each(Object.entries(DIALECTS))('through %s', (_dialect, modelOn) => {
    test('an overflow is repaired', async () => {
      const say = chatWith(modelOn(server));
      const repairs = [];
      for (let n = 0; n < 20; n++) repairs.push(...(await say(message(n))).of('repaired'));
      expect(repairs[0]).toMatchObject({ remedies: ['summarize'], error: { failure: 'context_too_long' } });
      expect(repairs.length).toBeLessThan(6);
    });

    test('a message that overflows by itself fails only its own turn', async () => {
      const say = chatWith(modelOn(server));
      await expect(say('.'.repeat(2 * CONTEXT))).rejects.toThrow("can't be sent");
      expect((await say('Hello?')).of('request')).toHaveLength(1);
    });

    test('an image for a text-only model is repaired', async () => {
      const say = chatWith(modelOn(server));
      expect((await say(showing('Look.', picture('map')))).of('repaired')).toMatchObject([
        { remedies: ['dropNewMedia'] },
      ]);
      expect((await say('Hello?')).of('request')).toHaveLength(1);
    });
  });
});

describe('Ollama', () => {
  const server = serving(startOllama);

  test.each(Object.entries(DIALECTS))('is noticed dropping history, through %s', async (_dialect, modelOn) => {
    const say = chatWith(modelOn(server));
    const events = [];
    for (let n = 0; n < 14; n++) events.push(...(await say(message(n))).events.map((event) => ({ ...event, n })));
    const cuts = events.filter(({ type }) => type === 'compacted').map(({ n }) => n);
    expect(events.filter(({ type }) => type === 'repaired')).toEqual([]);
    // Nine messages fit, and it takes two requests past that to be sure.
    expect(cuts[0]).toBe(11);
    const next = events.find(({ type, n }) => type === 'response' && n === cuts[0]).usage;
    expect(next.inputTokens + next.cacheReadTokens).toBeLessThan(0.75 * CONTEXT);
  });
});
