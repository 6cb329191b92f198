import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { withReasoningApart } from '../../src/messages/reasoning/blocks.ts';
import { move, next, noticesOf, setUp } from '../harness.ts';
import { block, invoke } from '../xml/script.ts';
import { adapters, written } from './adapters.ts';

const PRIVATE = [
  '<think>SECRET</think>Hello.',
  '\n<thought>SECRET</thought>\n\nHello.',
  '<THINKING>SECRET</THINKING>Hello.',
  '[THINK]a [b] < c SECRET[/THINK]Hello.',
  '◁think▷SECRET◁/think▷Hello.',
  '<|channel>thought\nSECRET<channel|>Hello.',
  '<|begin_of_thought|>SECRET<|end_of_thought|>Hello.',
  '<|START_THINKING|>SECRET<|END_THINKING|>Hello.',
  '<reasoning>SECRET</reasoning>Hello.',
  '<seed:think>a < b </thin> SECRET</seed:think>Hello.',
  '<think>a</think>\n<think>SECRET</think>Hello.',
  '<think>a <think>b</think> SECRET</think>Hello.',
  '<thinking>plan <thinking>inner</thinking> SECRET</thinking>Hello.',
  '<think>a <thought>b</thought> SECRET</think>Hello.',
  '<thinking>I end with `</thinking>`. SECRET</thinking>Hello.',
  '<think>I end with </think> and SECRET</think>Hello.',
  '<thinking>I end with </thinking> and SECRET</thinking>Hello.',
  '<thinking>\n```\n</thinking>\n```\nSECRET</thinking>Hello.',
  '<thinking>a </think> SECRET</thinking>Hello.',
  '<think>a <thinking>b</thinking> SECRET</think>Hello.',
  '<think>\n```\n</think>\n```\nSECRET</think>Hello.',
  '<think>SECRET, with a <think> that never closes.</think>Hello.',
  '<think>SECRET\n```js\nwith a fence that never closes\n</think>Hello.',
  '<think>SECRET, it`s a lone backtick</think>Hello.',
  '<think>SECRET</thinking>Hello.',
  '<think >SECRET</think>Hello.',
  '<thought\n>SECRET</thought  >Hello.',
  '<|channel|>analysis<|message|>SECRET<|end|><|start|>assistant<|channel|>final<|message|>Hello.<|return|>',
  '<|start|>assistant<|channel|>analysis<|message|>SECRET, so <|end|><|start|>assistant<|channel|>final<|message|>Hello.',
  '<|channel|>analysis<|message|>a<|end|><|channel|>commentary<|message|>SECRET<|end|><|channel|>final<|message|>Hello.',
  '<|channel|>final<|message|>Hello.<|end|><|start|>assistant<|channel|>analysis<|message|>SECRET',
  '<|channel|>analysis<|message|>SECRET\n```js\nopen<|end|><|start|>assistant<|channel|>final<|message|>Hello.',
  'Hello.<think>SECRET</think>',
  'Hello.<thinking>SECRET',
];

const PUBLIC = [
  'Write `<think>` and then `</think>`.',
  'Like ``<think>`x`</think>`` this.',
  'So:\n```xml\n<think>\nplan\n</think>\n```\nThat is all.',
  'So:\n  ~~~~\n```\n</thought>\n  ~~~~',
  'It opens with <think> and a <thought> tag.',
  'It ends with "</think>", always.',
  'A <thing> or a <thi',
  'A <think about it> or a <think .',
  'Phi ends with:\n<|end|>\nand gpt-oss opens with `<|channel|>analysis`.',
  'Write `[THINK]`, a [link](x) or [THI',
];

describe.each(adapters)('reasoning in tags, through $name', (adapter) => {
  const start = (...scripts) => setUp(scripts, { via: adapter.via });
  const joined = (turn, type) =>
    turn
      .of(type)
      .map(({ text }) => text)
      .join('');

  test.each([1, 1000])('is never streamed as text or published, in deltas of %i', async (deltaSize) => {
    const host = await start(...PRIVATE.map((text) => ({ blocks: [text], deltaSize })));
    for (const text of PRIVATE) {
      const turn = await host.turn();
      expect([joined(turn, 'text').trim(), joined(turn, 'speech').trim()], text).toEqual(['Hello.', 'Hello.']);
      expect(joined(turn, 'thinking'), text).toContain('SECRET');
    }
    await host.followUp();
  });

  test.each([1, 1000])('is not what code quotes or a sentence mentions, in deltas of %i', async (deltaSize) => {
    const host = await start(...PUBLIC.map((text) => ({ blocks: [text], deltaSize })));
    for (const text of PUBLIC) {
      const turn = await host.turn();
      expect([joined(turn, 'text'), turn.speech, joined(turn, 'thinking')]).toEqual([text, text, '']);
    }
  });

  test.each([{ stop: 'max_tokens' }, { stop: 'server_timeout' }])('stays private if cut off in doubt', async (end) => {
    const host = await start({ blocks: ['<think>a <think>b</think> SECRET'], ...end });
    const turn = await host.turn();
    expect(joined(turn, 'text') + joined(turn, 'speech')).toBe('');
  });

  test('with no opener is not published, and is then expected until a response has none', async () => {
    const reasoned = { blocks: ['SECRET\n</think>\n\nHello.'] };
    const host = await start(reasoned, reasoned, { blocks: ['SECRET'], stop: 'max_tokens' }, { blocks: ['Plain.'] });
    expect(joined(await host.turn(), 'speech').trim()).toBe('Hello.');
    for (const words of ['Hello.', '', 'Plain.']) {
      const turn = await host.turn();
      expect([joined(turn, 'text').trim(), turn.speech.trim()]).toEqual([words, words]);
    }
    host.api.play({ blocks: ['Cut'], stop: 'max_tokens' });
    expect(await host.turn()).toMatchObject({ speech: 'Cut' });
  });

  test('is left out of the notice of a stop', async () => {
    const host = await start({ blocks: [{ text: 'SECRET</think>Hello', open: true }], deltaSize: 100, end: 'hang' });
    const turn = host.send();
    await next(turn, 'thinking');
    turn.stop();
    await turn.result;
    expect(noticesOf(await host.agent.history())).toEqual([expect.not.stringContaining('SECRET')]);
  });

  test("is not taken out of a call's arguments", async () => {
    const input = { path: 'a</think> <think>b</think> <thought>c' };
    const host = await start(written(adapter, { blocks: ['<think>Hm.</think>', move(1, { input })] }));
    await host.turn();
    expect(host.ran).toEqual([input]);
  });

  test
    .runIf(adapter.xml)
    .each([
      `<think>Or ${block(invoke('move', { steps: 1 }))}`,
      `<thinking>a <thinking>b</thinking> ${block(invoke('move', { steps: 1 }))}`,
      block(`<thinking>a <thinking>b</thinking> ${invoke('move', { steps: 1 })}</thinking>`),
    ])('runs no call that it drafts (%#)', async (text) => {
    const host = await start({ blocks: [text] });
    await host.turn();
    expect(host.ran).toEqual([]);
    await host.followUp();
  });
});

test('how a text is split makes no difference to its words and its reasoning', () => {
  const pieces = [
    '<think>',
    '</think>',
    '<thought>',
    '</thought>',
    '<thi',
    '[THINK]',
    '[/THINK]',
    '[',
    '<',
    '`',
    '```',
    '~~~',
    '\n',
    ' ',
    'a',
    '.',
  ];
  const text = fc.array(fc.constantFrom(...pieces), { maxLength: 25, size: 'max' }).map((all) => all.join(''));
  const property = fc.property(text, fc.boolean(), fc.boolean(), (whole, finished, mayBeginInside) => {
    const read = (parts) => {
      const arrived = parts.map((part) => ({ type: 'text', text: part }));
      const blocks = withReasoningApart(arrived, { finished, mayBeginInside });
      return ['text', 'thinking'].map((type) => blocks.map((each) => each[type]?.replace(/\s/g, '')).join(''));
    };
    expect(read(['', ...whole])).toEqual(read([whole]));
  });
  fc.assert(property, { seed: 1, numRuns: 3000 });
});
