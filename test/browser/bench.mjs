// Measures the viewer and the recorder: npm run build && node test/browser/bench.mjs
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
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

/** From a key's event to the end of the frame that draws it, less the wait for that frame to begin. */
const timeKey = (key) =>
  new Promise((resolve) => {
    let start;
    requestAnimationFrame(() => (start = performance.now() - handling));
    const before = performance.now();
    document.dispatchEvent(new KeyboardEvent('keydown', { key }));
    const handling = performance.now() - before;
    requestAnimationFrame(() => setTimeout(() => resolve(performance.now() - start)));
  });

const browser = await launch();
const rows = {};
for (const shape of Object.keys(SHAPES)) {
  const path = join(folder, `${shape}.jsonl`);
  await writeTrace(path, shape, EVENTS);
  const before = performance.now();
  const viewer = await viewTrace(path);
  const read = performance.now() - before;
  const page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
  const loads = [];
  for (let run = 0; run < 5; run++) {
    await page.goto(viewer.url);
    await page.waitForFunction(() => !document.querySelector('#status').textContent.startsWith('Loading'));
    await drawn(page);
    loads.push(await page.evaluate(() => performance.now()));
  }
  const keys = [];
  for (let press = 0; press < 100; press++) keys.push(await page.evaluate(timeKey, 'ArrowLeft'));
  const trace = readFileSync(path, 'utf8');
  rows[shape] = {
    lines: trace.split('\n').length - 1,
    MB: +(trace.length / 1e6).toFixed(1),
    'read ms': Math.round(read),
    'page load ms': Math.round(median(loads)),
    'step ms': +median(keys).toFixed(1),
    'slowest step ms': +Math.max(...keys).toFixed(1),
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
rmSync(folder, { recursive: true });
