import { turnMachine } from 'turnwright/machines';
import { expect, test } from 'vitest';
import { chartOf } from '../../src/inspect/chart.ts';
import { inState, move } from '../harness.ts';
import { command } from '../inspect/fixtures.ts';
import { open, watched } from './page.ts';

/** An ordinary turn of two rounds, a cut-off one, and one that is stopped at ready. */
async function threeTurns() {
  const cut = { blocks: [{ call: 'move', arguments: '{"steps":1' }], stop: 'max_tokens' };
  const world = await watched([{ blocks: [move()] }, { blocks: ['There.'] }, cut, { blocks: [move()] }]);
  await world.turn('Ordinary');
  await world.turn('Cut');
  const turn = world.send('Stopped');
  inState(turn, 'boundary.ready', turn.stop);
  await turn.result;
  const view = await world.open();
  return { ...view, where: async () => `${await view.text('#turn h2')}, ${await view.text('#position')}` };
}

test('the chart has every state and arrow of the machine', async () => {
  const { marked, text } = await (await watched([])).open();
  const { states, transitions } = chartOf(turnMachine);
  const pairs = transitions.flatMap(({ from, to }) => (to && to !== from ? [`${from} → ${to}`] : []));
  expect(await marked('state', '')).toEqual(['', ...states.map(({ name }) => name)].sort());
  expect(await marked('arrow', '')).toEqual([...new Set(pairs)].sort());
  expect(await text('#why')).toContain('No turns yet');
});

test('the page opens on the latest incident, with its state lit, its path drawn and its sentence', async () => {
  const { marked, text } = await threeTurns();
  expect(await text('.sentence')).toMatch(/^stoppedAtReady fired because the host stopped the turn/);
  expect(await marked('state', 'current')).toEqual(['dropped']);
  expect(await marked('arrow', 'current')).toEqual([expect.stringMatching(/^boundary.* → dropped$/)]);
  expect(await marked('arrow', 'taken')).toEqual([
    'preparing → streaming',
    'streaming → waiting_for_tools',
    'waiting_for_tools → boundary.ready',
  ]);
  expect(await marked('state', 'ahead')).toEqual(['finalizing', 'stopped']);
  expect(await text('.card.notice')).toContain('[turn-interrupted]');
});

test('the keys move by step, round, turn and incident, and stop at the ends', async () => {
  const { press, where, marked } = await threeTurns();
  for (const [key, expected] of [
    ['ArrowUp', 'Cut, Step 3 of 6'],
    ['ArrowUp', 'Ordinary, Step 12 of 12'],
    ['ArrowUp', 'Ordinary, Step 12 of 12'],
    ['ArrowRight', 'Cut, Step 1 of 6'],
    ['ArrowLeft', 'Ordinary, Step 12 of 12'],
    ['Home', 'Ordinary, Step 1 of 12'],
    ['ArrowLeft', 'Ordinary, Step 1 of 12'],
    ['Shift+ArrowRight', 'Ordinary, Step 2 of 12'],
    ['Shift+ArrowRight', 'Ordinary, Step 8 of 12'],
    ['Shift+ArrowLeft', 'Ordinary, Step 2 of 12'],
    ['n', 'Cut, Step 3 of 6'],
    ['n', 'Stopped, Step 6 of 8'],
    ['p', 'Cut, Step 3 of 6'],
    ['ArrowDown', 'Stopped, Step 6 of 8'],
    ['End', 'Stopped, Step 8 of 8'],
    ['ArrowRight', 'Stopped, Step 8 of 8'],
  ]) {
    await press(key);
    expect(await where(), key).toBe(expected);
  }
  expect(await marked('state', 'current')).toEqual(['stopped']);
});

test('turns, steps, rounds, the buttons and the slider answer the mouse', async () => {
  const { page, click, press, where, marked, text } = await threeTurns();
  await click('.turn:has-text("Cut")');
  expect(await text('.guards')).toMatch(/providerRefused.* cutOffWithCalls$/);
  await click('.turn:has-text("Ordinary")');
  await click('.step:has-text("hasCalls")');
  expect(await marked('state', 'current')).toEqual(['waiting_for_tools']);
  await click('[aria-label="Next step"]');
  expect(await where()).toBe('Ordinary, Step 4 of 12');
  await click('.heading:has-text("Round 1")');
  expect(await where()).toBe('Ordinary, Step 7 of 12');
  await page.fill('#slider', '1');
  await press('ArrowRight');
  expect(await where()).toBe('Ordinary, Step 3 of 12');
});

test('the filter finds turns by input or guard, and typing in it moves nothing', async () => {
  const { page, press, texts, text } = await threeTurns();
  await press('/', ...'ordin'.split(''));
  expect(await texts('.turn .title')).toEqual(['Ordinary']);
  await page.fill('#filter', 'CUTOFFwith');
  await press('Enter', 'ArrowDown');
  expect([await text('#turn h2'), await text('#turn-count')]).toEqual(['Cut', '1 of 3']);
  await page.fill('#filter', 'nothing like it');
  await press('Enter', 'ArrowRight', 'n');
  expect(await text('#why')).toBe('No turn matches the filter.');
});

test('turnwright demo --inspect shows the demo’s turns, and every step fits a laptop’s screen', async () => {
  const { page, press, texts } = await open(await command('demo', '--inspect').url);
  expect(await texts('.turn .cause')).toEqual(['cutOffWithCalls', 'hasMarkedInput', 'stoppedAtReady']);
  await press(...Array(9).fill('ArrowUp'), 'Home');
  for (let step = 0; step < 45; step++) {
    const overflowing = await page.evaluate(() =>
      [...document.querySelectorAll('html, #stage, #why, #round')]
        .filter(
          (each) =>
            each.scrollWidth > each.clientWidth || (each.id !== 'round' && each.scrollHeight > each.clientHeight),
        )
        .map(({ id }) => id),
    );
    expect(overflowing).toEqual([]);
    await press('ArrowRight');
  }
});
