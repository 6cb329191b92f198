import { skipReply, tool } from 'turnwright';
import { expect, test } from 'vitest';
import { latch, move, next } from '../harness.ts';
import { watched } from './page.ts';

test('each call shows its arguments and verdict, and what is still to come is faint', async () => {
  const script = tool({
    description: 'Script.',
    run: async (_input, { callTool }) => (await callTool('move', { steps: 'far' }), 'ran'),
  });
  const blocks = [move(3), { call: 'move', arguments: '{"steps": x}' }, { call: 'script', input: {} }];
  const world = await watched([{ blocks }], { tools: { script } });
  await world.turn();
  const { texts, click } = await world.open();
  expect(await texts('.call')).toEqual([
    'move started finished input {"steps":3} result moved 3',
    expect.stringMatching(/^move marked refused raw text {"steps": x} result Nothing was done/),
    'script started finished input {} result ran',
    expect.stringMatching(/^move refused made by script input {"steps":"far"} result Nothing was done/),
  ]);
  expect(await texts('.call .pill.later')).toContain('finished');
  await click('.heading:has-text("Round 1")');
  expect(await texts('#round .later')).toEqual([]);
});

test('the same words in two rounds each get their own disposition, though the first is posted last', async () => {
  const post = latch();
  const speech = { channels: { resolve: (target) => target, publish: () => post.opened } };
  const scripts = [{ blocks: ['ok', move()] }, { blocks: ['ok', { call: 'skip_reply', input: {} }] }];
  const world = await watched(scripts, { speech, tools: { skip_reply: skipReply() } });
  const turn = world.send('Go.', { channel: '#ops' });
  await next(turn, 'thought');
  post.open();
  await turn.result;
  const { text, click } = await world.open();
  expect(await text('.segment')).toBe('ok private');
  await click('.heading:has-text("Round 1")');
  expect(await text('.segment')).toBe('ok published to #ops');
});

test('a segment that addresses several places shows what became of each piece', async () => {
  const channels = { resolve: (target) => (target === '#ops' ? target : undefined), publish() {} };
  const blocks = ['>>#ops\nAll clear.\n>>skip_reply\nOr is it?\n>>#nowhere\nHello?'];
  const world = await watched([{ blocks }], { speech: { routing: 'explicit', channels } });
  await world.turn();
  const { texts, click } = await world.open();
  await click('.turn:has-text("Go.")');
  expect(await texts('.piece')).toEqual(['All clear. published to #ops', 'Or is it? private', 'Hello? held']);
});

test('words that agent.run returns are not shown as published', async () => {
  const world = await watched([{ blocks: ['For the caller.'] }]);
  await world.agent.run('Go.');
  expect(await (await world.open()).text('.segment')).toBe('For the caller. not posted here');
});

test('a retried attempt keeps its words and its error, and a failure shows its own', async () => {
  const world = await watched([{ blocks: ['Half a th'], error: 'overloaded_error' }, { status: 401 }]);
  await world.turn();
  const { text, texts, press } = await world.open();
  expect(await texts('.heading')).toEqual(
    ['Start', 'Round 1 retried', 'Round 1, attempt 2 dropped'].map((each) => expect.stringContaining(each)),
  );
  expect(await text('.sentence')).toMatch(/^No guard held/);
  expect(await text('.error')).toContain('401');
  await press('p');
  expect(await text('.sentence')).toMatch(/^canRetry fired/);
  expect(await text('.error')).toContain('overloaded');
  expect(await text('.segment')).toBe('Half a th suppressed');
});

test('markup from a user, a model or a tool is shown as text', async () => {
  const markup = (from) => `</pre><b class="injected">${from}</b><script>document.title='${from}'</script>`;
  const echo = tool({ description: 'Echo.', input: { type: 'object' }, run: () => markup('result') });
  const blocks = [
    { thinking: markup('thinking') },
    markup('words'),
    { call: 'echo', input: { text: '<i class=injected>' } },
    { call: markup('name'), arguments: markup('raw') },
  ];
  const world = await watched([{ blocks }], { tools: { echo } });
  await world.turn(markup('input'));
  const { page, text } = await world.open();
  const shown = await text('body');
  for (const from of ['input', 'thinking', 'words', 'result', 'name', 'raw']) expect(shown).toContain(markup(from));
  expect(shown).toContain('<i class=injected>');
  expect(await page.locator('.injected, body script').count()).toBe(0);
  expect(await page.title()).toBe('turnwright inspector');
});

test('characters that would reorder or hide text are shown as escapes', async () => {
  const world = await watched([{ blocks: ['Run \u202etxt.exe\u001b[0m\nin שלום', { call: 'a\u2067b', input: {} }] }]);
  await world.turn('Go.');
  const shown = await (await world.open()).text('body');
  expect(shown).toMatch(/Run \\u202etxt\.exe\\u001b\[0m\sin שלום/);
  expect(shown).toContain('the call to "a\\u2067b" was refused');
  expect(shown).not.toMatch(/\p{Bidi_Control}/u);
});

test('a number too long to hold is shown as it was written', async () => {
  const written = '{"steps":1234567890123456789,"path":"a path that makes the line long"}';
  const world = await watched([{ blocks: [{ call: 'move', arguments: written }] }]);
  await world.turn();
  expect(await (await world.open()).text('.call')).toContain(`move refused input ${written}`);
});
