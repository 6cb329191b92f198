import { skipReply } from 'turnwright';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { noticesOf } from '../harness.ts';
import { CALLS, errand, PIECES } from './errand.ts';
import { reciter } from './reciter.ts';
import { DIALECTS, SERVERS, startLlamaCpp, startOllama } from './servers.ts';

const WORDS = ['Not', ' for', ' me'];
/** In as many tokens as a real model takes. */
const OPENING = ['\n<tool_call>', '\n{"', 'name', '": "', 'sk', 'ip', '_rep', 'ly', '", "', 'argu', 'ments', '": {"'];
const SKIP = [...WORDS, ...OPENING, 'reason', '":"', 'no"', '}}\n', '</tool_call>'];
const MALFORMED = [...WORDS, ...OPENING, 'reason', '":', ' no', '}}\n', '</tool_call>'];

function serving(start, pieces, options?) {
  const server: any = {};
  beforeAll(async () => void Object.assign(server, await start(reciter(pieces), options)));
  afterAll(() => server.stop?.());
  return server;
}

async function turnOn(model, options?) {
  const { ran, agentOn } = errand();
  const agent = agentOn(model, options);
  const turn = agent.send('Tidy up.');
  const spoken = [];
  turn.on('speech', ({ text }) => spoken.push(text));
  return { ...(await turn.result), spoken, ran, notices: noticesOf(await agent.history()) };
}

const SKIPPING = { tools: { skip_reply: skipReply() } };
const dialects = Object.entries(DIALECTS);

describe.each(Object.entries(SERVERS))('a skip that %s cuts', (_, start) => {
  const server = serving(start, SKIP);

  test.each(dialects)('keeps the words private from its opener on, through %s', async (_dialect, modelOn) => {
    for (let maxTokens = 1; maxTokens <= SKIP.length; maxTokens++) {
      const { spoken } = await turnOn(modelOn(server, { maxTokens }), SKIPPING);
      const words = maxTokens > WORDS.length ? [] : [WORDS.slice(0, maxTokens).join('')];
      expect(spoken, `cut after ${maxTokens}`).toEqual(words);
    }
  });
});

describe.each(Object.entries(SERVERS))('an ordinary call that %s cuts', (_, start) => {
  const server = serving(start, PIECES);

  test.each(dialects)('hides no words of an agent with no private tool, through %s', async (_dialect, modelOn) => {
    expect((await turnOn(modelOn(server, { maxTokens: 4 }))).spoken).toEqual(['Tidying up.']);
  });
});

describe('a call that Ollama drops', () => {
  const server = serving(startOllama, MALFORMED);

  test.each(dialects)('is reported to the model, and its words are kept back, through %s', async (_, modelOn) => {
    const { spoken, notices } = await turnOn(modelOn(server), { ...SKIPPING, limits: { rounds: 2 } });
    expect([spoken, notices[0]]).toEqual([[], expect.stringMatching(/^\[tool-call\] /)]);
  });
});

describe('a plain answer from Ollama', () => {
  const pieces = [
    'Well',
    ',',
    ' 你',
    '好',
    '\n\n',
    '<',
    'b>',
    ' {',
    '"a"',
    '}',
    ...'abcdefghijklmnopqrst'.split('').map((end) => ` w${end}`),
  ];
  const server = serving(startOllama, pieces);

  test.each(dialects)('is not taken for a dropped call, through %s', async (_, modelOn) => {
    expect(await turnOn(modelOn(server), SKIPPING)).toMatchObject({ spoken: [pieces.join('')], notices: [] });
  });
});

describe("llama.cpp's window", () => {
  const context = 1024;
  const server = serving(startLlamaCpp, PIECES, { context });

  test.each(dialects)('runs nothing when it cuts a response, through %s', async (_, modelOn) => {
    const withPadding = (length) => turnOn(modelOn(server), { system: 'x'.repeat(length) });
    const { usage, ran } = await withPadding(1);
    expect(ran).toEqual(CALLS);
    const spare = context - usage.inputTokens - usage.cacheReadTokens;
    for (let room = 2; room < PIECES.length; room++) {
      const cut = await withPadding(1 + spare - room);
      expect([cut.ran, cut.stopReason], `room for ${room}: ${cut.error?.message}`).toEqual([
        [],
        expect.stringMatching(/max_tokens|window/),
      ]);
    }
  });
});

describe('llama.cpp, through the fetch option,', () => {
  const server = serving(startLlamaCpp, PIECES);

  test.each(dialects)('takes one request after another in %s', async (_, modelOn) => {
    const { error, rounds } = await turnOn(modelOn(server, { fetch }), { limits: { rounds: 20 } });
    expect([error, rounds]).toEqual([undefined, 20]);
  });
});

describe("llama.cpp's --n-predict", () => {
  const server = serving(startLlamaCpp, PIECES, { args: ['--n-predict', String(PIECES.length - 3)] });

  test('runs nothing when it cuts a later call, through Responses', async () => {
    expect(await turnOn(DIALECTS.Responses(server))).toMatchObject({ ran: [], stopReason: 'max_tokens' });
  });
});
