// Measures the SQLite store. Run `npm run build && node test/stores/bench.mjs`.
import { mkdtempSync, rmSync, statSync } from 'node:fs';
import { cpus, tmpdir } from 'node:os';
import { join } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { sqliteStore } from 'turnwright/sqlite';

const folder = mkdtempSync(join(tmpdir(), 'turnwright-bench-'));
const message = { role: 'user', kind: 'input', content: [{ type: 'text', text: 'x'.repeat(440) }] };
const record = { scope: 'round', fact: { message } };
const results = {};

/** Microseconds for one call: the median of five batches. */
async function measure(label, calls, call) {
  const wall = [];
  const cpu = [];
  for (let batch = 0; batch < 5; batch++) {
    await setImmediate();
    const [began, used] = [performance.now(), process.cpuUsage()];
    for (let count = 0; count < calls; count++) await call();
    const { user, system } = process.cpuUsage(used);
    wall.push((performance.now() - began) * 1000);
    cpu.push(user + system);
  }
  const median = (values) => Math.round(values.sort((a, b) => a - b)[2] / calls);
  results[label] = { 'wall µs': median(wall), 'CPU µs': median(cpu) };
}

async function take(store) {
  const { owner } = await store.claim('main');
  let serial = 0;
  return (parts) => store.write('main', { owner, serial: ++serial, ...parts });
}

for (const synchronous of ['full', 'normal']) {
  const store = sqliteStore(join(folder, `${synchronous}.db`), { synchronous });
  const write = await take(store);
  await measure(`tool round of three writes, ${synchronous}`, 200, async () => {
    await write({ journal: [record] });
    await write({ journal: [record] });
    await write({ messages: [message, message], clear: ['round'] });
  });
  await store.close();
}

for (const length of [200, 200_000]) {
  const path = join(folder, `${length}.db`);
  const store = sqliteStore(path);
  const write = await take(store);
  for (let count = 0; count < length; count += 200) await write({ messages: Array(200).fill(message) });
  await measure(`peek, ${length} messages`, 500, () => store.peek('main'));
  await measure(`last 100 of ${length}`, 100, () => store.history('main', { from: length - 100 }));
  await measure(`claim, ${length}`, 200, () => store.claim('main'));
  await store.close();
  await measure(`open, claim, last 100 and close, ${length}`, 20, async () => {
    const opened = sqliteStore(path);
    await opened.history('main', { from: (await opened.claim('main')).length - 100 });
    await opened.close();
  });
  console.log(`${length} messages of ${JSON.stringify(message).length} bytes: ${statSync(path).size} bytes on disk`);
}

console.log(`Node ${process.version}, ${cpus().length} × ${cpus()[0].model}`);
console.table(results);
rmSync(folder, { recursive: true });
