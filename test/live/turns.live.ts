import { mkdirSync, writeFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { promises } from 'turnwright/testing';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { startLlamaCpp, startOllama } from '../servers/servers.ts';
import { download } from './download.ts';
import { plansFor, TURNS_PER_CONVERSATION } from './plans.ts';
import { Tally } from './tally.ts';
import { Witness } from './witness.ts';

const { LIVE_MODEL = 'HuggingFaceTB/SmolLM2-360M-Instruct', LIVE_TURNS = '320', LIVE_SEED = '1' } = process.env;
const NAMES = ['llama.cpp', 'Ollama'];
const conversationsEach = Math.ceil(Number(LIVE_TURNS) / TURNS_PER_CONVERSATION / NAMES.length);
const TRACES = '.cache/live';

const servers = {};
const tally = new Tally();

beforeAll(async () => {
  const options = { context: 4096, threads: Math.ceil(availableParallelism() / 2) };
  // Ollama converts the weights, and llama.cpp serves the file that it made.
  const ollama = await startOllama(await download(LIVE_MODEL), { ...options, args: ['--quantize', 'q8_0'] });
  servers['Ollama'] = ollama;
  servers['llama.cpp'] = await startLlamaCpp(ollama.gguf, { ...options, args: ['--seed', LIVE_SEED] });
  mkdirSync(TRACES, { recursive: true });
});

afterAll(async () => {
  await Promise.all(Object.values<any>(servers).map((server) => server.stop()));
  console.table(Object.fromEntries(Object.entries(tally.counts).sort(([a], [b]) => a.localeCompare(b))));
  console.log('Published words that look like a call:', JSON.stringify(tally.callsAsText, null, 2));
});

describe.each(NAMES)(`${LIVE_MODEL} on %s`, (name) => {
  const conversations = plansFor(Number(LIVE_SEED) * NAMES.length + NAMES.indexOf(name), conversationsEach);

  test.for(conversations.map((plans, at) => ({ plans, number: at + 1 })))(
    'conversation $number keeps the six promises, and no turn fails',
    async ({ plans, number }) => {
      const witness = new Witness();
      for (const plan of plans) await witness.play(servers[name], plan);
      const evidence = await witness.evidence();
      writeFileSync(
        `${TRACES}/${name}-${number}.json`,
        JSON.stringify({ plans, ...evidence, agent: undefined }, null, 1),
      );
      tally.add(name, evidence);
      for (const [promise, check] of Object.entries(promises))
        expect.soft(() => check(evidence), promise).not.toThrow();
      expect(evidence.trace.flatMap(({ result }) => result?.error?.message ?? [])).toEqual([]);
    },
  );

  test('the model called tools, and they ran', () => {
    expect(tally.counts['calls that ran']?.[name]).toBeGreaterThan(0);
  });
});
