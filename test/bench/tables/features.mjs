// What each feature costs at its usual size and at ten times that, with the in-process model.
import { probe } from '../processes.mjs';
import { figure, table } from '../report.mjs';

/** Each job of probes/features.mjs, its usual size, and what its row says. */
const JOBS = {
  import: [200, (size) => `${size} messages`],
  transcript: [200, (size) => `${size} messages`],
  reload: [200, (size) => `${size} messages, through \`chatHandler\``],
  fork: [200, (size) => `${size} messages`],
  rewind: [200, (size) => `half of ${size} messages`],
  overflow: [200, (size) => `${size} messages, repaired`],
  rejection: [200, (size) => `${size} messages, and nothing cures it`],
  active: [10, (size) => `following a turn of ${size} rounds`],
  line: [10, (size) => `${size} agents wait for one conversation`],
  hooks: [10, (size) => `all three, for ${size} rounds`],
  prompts: [10, (size) => `the same, with a new system prompt in each of ${size}`],
  'sub-agents': [4, (size) => `${size} in one round`],
  files: [500, (size) => `${size} kB of PDF and text`],
};

export const workloads = Object.keys(JOBS);

export async function measure({ wantsWorkload, method: { runs } }) {
  const rows = [['CPU ms', 'Memory', 'Ten times the size', 'Ratio', 'SQLite', 'Ten times the size', 'Ratio']];
  for (const job of workloads.filter(wantsWorkload)) {
    const [size, title] = JOBS[job];
    const row = [`${job}: ${title(size)}`];
    for (const sqlite of [false, true]) {
      const [usual, large] = await probe('features', 'tenfold', { job, size, sqlite, runs });
      row.push(figure(usual), figure(large), (large / usual).toFixed(1));
    }
    rows.push(row);
  }
  return table(rows);
}
