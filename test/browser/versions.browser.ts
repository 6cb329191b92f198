import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { viewTrace } from 'turnwright/inspect';
import { expect, test } from 'vitest';
import { closing, parseLines, ROOT, tracePath } from '../inspect/fixtures.ts';
import { open } from './page.ts';

/** Recorded by version 0.1: a turn that was retried, one that was stopped, and one that failed. */
const TRACE = readFileSync(join(ROOT, 'test/browser/version-0.1.trace.jsonl'), 'utf8');

async function opened(trace) {
  const path = tracePath();
  writeFileSync(path, trace);
  const view = await open((await closing(viewTrace(path))).url);
  await view.press('ArrowUp', 'ArrowUp', 'Home');
  return view;
}

test('every step of a trace from version 0.1 shows its own sentence, and an arrow or a note that it has none', async () => {
  const { page, press, text, marked } = await opened(TRACE);
  const steps = parseLines(TRACE).filter(({ type }) => type === 'step');
  expect(steps).toHaveLength(25);
  for (const { from, to, why } of steps) {
    expect([await text('.sentence'), await marked('state', 'current')]).toEqual([why, [to]]);
    const shown = (await marked('arrow', 'current')).length + Number(await page.isVisible('#uncharted'));
    expect(shown, why).toBe(from && from !== to ? 1 : 0);
    await press('ArrowRight');
  }
});

test.each([
  ['a pair of states', { from: 'waiting_for_tools', to: 'backoff', event: 'request.failed' }, ['backoff']],
  ['an event', { from: 'streaming', to: 'backoff', event: 'retired' }, ['backoff']],
  ['a state', { from: 'streaming', to: 'retired', event: 'request.failed' }, []],
])('a step with %s that the chart lacks lights no arrow, and says so', async (_, change, lit) => {
  const records = parseLines(TRACE).map((record) => (record.guard === 'canRetry' ? { ...record, ...change } : record));
  const { page, press, marked } = await opened(records.map((record) => JSON.stringify(record)).join('\n'));
  const seen = async () => [
    await marked('state', 'current'),
    await marked('arrow', 'current'),
    await page.isVisible('#uncharted'),
  ];
  await press('n');
  expect(await seen()).toEqual([lit, [], true]);
  await press('ArrowLeft');
  expect(await seen()).toEqual([['streaming'], ['preparing → streaming'], false]);
});

test.each([640, 900, 1024, 1280, 1920])('no name of a state or guard is cut at %i px', async (width) => {
  const { page, press } = await opened(TRACE.replaceAll('canRetry', 'aGuardWithALongerName'));
  await page.setViewportSize({ width, height: 768 });
  await press('n');
  const cut = await page.evaluate(() =>
    [
      ...[...document.querySelectorAll('.to, .cause, #why')].filter((each) => each.scrollWidth > each.clientWidth),
      ...[...document.querySelectorAll('.state')].filter(
        (each) => each.querySelector('text').getBBox().width > each.querySelector('rect').getBBox().width,
      ),
    ].map((each) => each.textContent),
  );
  expect(cut).toEqual([]);
});
