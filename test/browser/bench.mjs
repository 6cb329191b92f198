// Measures the CPU time of the viewer and the recorder: npm run build && node test/browser/bench.mjs
import { mkdtempSync, readFileSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { viewTrace } from 'turnwright/inspect';
import { drawn, launch } from './chromium.mjs';
import { play, SHAPES, writeTrace } from './large-traces.mjs';

const EVENTS = 10_000;
const folder = mkdtempSync(join(tmpdir(), 'turnwright-bench-'));
const median = (values) => values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)];

async function cpuOf(work) {
  const before = process.cpuUsage();
  await work();
  const { user, system } = process.cpuUsage(before);
  return user + system;
}

/** Returns a function that gives the CPU time of the page's main thread during some work, in ms. */
async function meter(page) {
  const session = await page.context().newCDPSession(page);
  await session.send('Performance.enable', { timeDomain: 'threadTicks' });
  const used = async () =>
    (await session.send('Performance.getMetrics')).metrics.find(({ name }) => name === 'ThreadTime').value * 1000;
  return async (work) => {
    const before = await used();
    await work();
    await drawn(page);
    return (await used()) - before;
  };
}

const browser = await launch();
const rows = {};
for (const shape of Object.keys(SHAPES)) {
  const path = join(folder, `${shape}.jsonl`);
  await writeTrace(path, shape, EVENTS);
  let viewer;
  const read = (await cpuOf(async () => (viewer = await viewTrace(path)))) / 1000;
  const page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
  // A page of the same origin first, so that the load is measured in one process.
  await page.goto(`${viewer.url}about`);
  const pageCpuOf = await meter(page);
  const load = await pageCpuOf(async () => {
    await page.goto(viewer.url);
    await page.locator('#status.good', { hasNotText: 'Loading' }).waitFor();
  });
  const keys = [];
  for (let press = 0; press < 100; press++) keys.push(await pageCpuOf(() => page.keyboard.press('ArrowLeft')));
  const request = await pageCpuOf(() => page.keyboard.press('r'));
  const test = (await cpuOf(async () => (await fetch(`${viewer.url}test?turn=last`)).text())) / 1000;
  const trace = readFileSync(path, 'utf8');
  rows[shape] = {
    lines: trace.split('\n').length - 1,
    MB: +(trace.length / 1e6).toFixed(1),
    'read ms': Math.round(read),
    'page load ms': Math.round(load),
    'step ms': +median(keys).toFixed(1),
    'slowest step ms': +Math.max(...keys).toFixed(1),
    'request ms': +request.toFixed(1),
    'test ms': Math.round(test),
  };
  await page.close();
  await viewer.close();
}
await browser.close();
console.table(rows);

const LONG = 'one turn of many rounds';
const [plain, recorded] = [[], []];
for (let run = 0; run < 15; run++) {
  plain.push(await cpuOf(() => play(LONG, EVENTS)));
  recorded.push(await cpuOf(() => writeTrace(join(folder, `${run}.jsonl`), LONG, EVENTS)));
}
const perRound = (runs) => Math.round(median(runs.slice(4)) / (EVENTS / 6));
console.log(`CPU for a tool round: ${perRound(plain)} µs, and ${perRound(recorded)} µs while it is recorded`);
for (const events of [EVENTS / 10, EVENTS]) {
  const path = join(folder, `growth-${events}.jsonl`);
  await writeTrace(path, LONG, events);
  console.log(
    `Trace for each of ${Math.ceil(events / 6)} rounds: ${Math.round(statSync(path).size / (events / 6))} bytes`,
  );
}
rmSync(folder, { recursive: true });
