// Measures opening a compacted conversation, by its length. Run `npm run build && node test/durability/bench.mjs`.
import { execFile } from 'node:child_process';
import { mkdtempSync, rmSync, statSync } from 'node:fs';
import { cpus, tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { sqliteStore } from 'turnwright/sqlite';
import { startStandIn } from 'turnwright/testing';
import { agentOn, compacted } from './long-conversation.mjs';

const RUNS = 9;
const megabytes = (bytes) => bytes / 2 ** 20;

/** In a new process: from opening the file to the moment that the first request is due, and then memory after the turn. */
async function openOnce(path, url) {
  globalThis.gc();
  const [began, heap] = [performance.now(), process.memoryUsage().heapUsed];
  const store = sqliteStore(path);
  const agent = agentOn(store, url);
  const turn = agent.send('Hello.');
  let ready;
  turn.subscribe((snapshot) => snapshot.matches('streaming') && (ready ??= performance.now()));
  const { error } = await turn.result;
  if (error) throw error;
  globalThis.gc();
  const { heapUsed, rss } = process.memoryUsage();
  console.log(
    JSON.stringify({
      'open ms': ready - began,
      'heap growth MB': megabytes(heapUsed - heap),
      'RSS MB': megabytes(rss),
    }),
  );
  await agent.close();
  await store.close();
}

async function compare() {
  const api = await startStandIn();
  const folder = mkdtempSync(join(tmpdir(), 'turnwright-bench-'));
  const table = {};
  for (const rounds of [1000, 100_000]) {
    const path = join(folder, `${rounds}.db`);
    const store = sqliteStore(path);
    await compacted(store, api.url, rounds);
    const { length, state } = await store.peek('main');
    await store.close();
    const runs = [];
    while (runs.length < RUNS) {
      const { stdout } = await promisify(execFile)(process.execPath, ['--expose-gc', process.argv[1], path, api.url]);
      runs.push(JSON.parse(stdout));
    }
    const median = (field) =>
      Number(
        runs
          .map((run) => run[field])
          .sort((a, b) => a - b)
          [RUNS >> 1].toFixed(1),
      );
    table[`${rounds} rounds`] = {
      'file MB': Number(megabytes(statSync(path).size).toFixed(1)),
      'live messages': length - state.compaction.from,
      ...Object.fromEntries(Object.keys(runs[0]).map((field) => [field, median(field)])),
    };
  }
  console.log(`Node ${process.version}, ${cpus().length} × ${cpus()[0].model}; the median of ${RUNS} new processes`);
  console.table(table);
  await api.close();
  rmSync(folder, { recursive: true });
}

await (process.argv[2] ? openOnce(...process.argv.slice(2)) : compare());
