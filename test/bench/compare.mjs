import { mediansOf } from './measure.mjs';
import { replyOf, start, withServer } from './processes.mjs';

/**
 * Gives each cell's medians, in order. A cell is a loop's `module`, its `way` and a `workload`. Each has a process of
 * its own, and they take turns, one at a time and with a different one first, so that a busy moment falls on all alike.
 * A `cold` cell gets a fresh process for each run.
 */
export function compare(cells, { warmUps = 1, runs = 5, cold = false, profile }) {
  return withServer(async (urlOf) => {
    const runners = cells.map(({ name, ...cell }) => {
      const flags = profile ? ['--cpu-prof', `--cpu-prof-dir=${profile}`, `--cpu-prof-name=${name}.cpuprofile`] : [];
      const program = ['cell.mjs', { ...cell, url: urlOf(cell.workload), cold }, flags];
      return cold ? { ask: () => replyOf(...program) } : start(...program);
    });
    try {
      await Promise.all(runners.map((runner) => runner.reply?.()));
      const samples = cells.map(() => []);
      for (let run = 0; run < warmUps + runs; run++) {
        for (const place of cells.keys()) {
          const at = (place + run) % cells.length;
          samples[at].push(await runners[at].ask());
        }
      }
      return samples.map((taken) => ({ ...mediansOf(taken.slice(warmUps)), peakMb: taken.at(-1).peakMb }));
    } finally {
      for (const runner of runners) await runner.end?.();
    }
  });
}
