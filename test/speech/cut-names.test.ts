import { skipReply, think } from 'turnwright';
import { describe, expect, test } from 'vitest';
import { setUp } from '../harness.ts';
import { viaOpenAI } from '../providers/setup.ts';
import { xmlWays } from '../xml/robot.ts';
import { invoke } from '../xml/script.ts';

const AGENTS = {
  skip: { tools: { skip_reply: skipReply() } },
  think: { tools: { think: think() }, speech: { thinkText: 'private' } },
  'public think': { tools: { think: think() } },
  plain: { speech: { thinkText: 'private' } },
};

/** The agents above whose words stay private in this response. Every other must publish them. */
async function keptBy(via, blocks) {
  const kept = [];
  for (const [name, options] of Object.entries(AGENTS)) {
    const turn = await (await setUp([{ blocks, stop: 'max_tokens', deltaSize: 3 }], { via, ...options })).turn();
    const fates = [...turn.of('speech'), ...turn.of('thought')];
    expect(fates).toMatchObject([{ text: 'Words.' }]);
    if (fates[0].disposition === 'private') kept.push(name);
  }
  return kept;
}

test.each([
  ['', ['think']],
  ['s', ['skip']],
  ['skip_repl', ['skip']],
  ['thi', ['think']],
  ['mo', []],
  ['skipper', []],
])('a name that streams in pieces, cut at %j, is private for %j', async (call, agents) => {
  expect(await keptBy(viaOpenAI, ['Words.', { call, arguments: '', open: true }])).toEqual(agents);
});

const OPEN = '<function_calls>\n';
const AFTER_CALL = `${OPEN}${invoke('move', { steps: 1 })}\n`;

describe.each(xmlWays)('through $name', (way) => {
  test.each([
    ['', []],
    ['<', []],
    ['<f', ['think']],
    ['<ant', ['think']],
    ['<function_calls', ['think']],
    [OPEN, ['think']],
    [`${OPEN}<`, ['think']],
    [`${OPEN}<invoke name="`, ['think']],
    [`${OPEN}<invoke name="s`, ['skip']],
    [`${OPEN}<invoke name=sk`, ['skip']],
    [`${OPEN}<${'antml'}:invoke name='skip_reply'`, ['skip']],
    [`${OPEN}<invoke name="thi`, ['think']],
    [`${OPEN}<invoke name="mo`, []],
    ['<invoke name="skip_', ['skip']],
    [AFTER_CALL, []],
    [`${AFTER_CALL}</function_ca`, []],
    [`${AFTER_CALL}<i`, ['think']],
    [`${AFTER_CALL}<invoke name="sk`, ['skip']],
    [`${OPEN}<invoke name="move"><parameter name="path"><i`, []],
  ])('a cut after %j is private for %j', async (markup, agents) => {
    expect(await keptBy(({ url }) => way.model(url), [`Words.\n${markup}`])).toEqual(agents);
  });
});
