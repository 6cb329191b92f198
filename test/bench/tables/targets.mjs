// turnwright against the best peer in the same run.
import { compare } from '../compare.mjs';
import { peerLoop, versionsOf } from '../peers.mjs';
import { figure, table, times, verdict } from '../report.mjs';

const OURS = {
  turnwright: { module: './loops/turnwright.mjs' },
  sqlite: { module: './loops/ways.mjs', way: 'sqlite' },
};

const DELTAS = { deltas: 20_000 };
const ROUNDS = { rounds: 200 };
/** These runs take milliseconds, so more are needed for a steady median. */
const SHORT = { method: { warmUps: 5, runs: 15 } };
/** Only pi's model can be replaced. */
const IN_PROCESS = { ...SHORT, against: ['pi'] };

/** A target is met when the best peer's figure is at least `ratio` times ours. */
const WORKLOADS = {
  W1: { shape: DELTAS, targets: [{ title: '20,000 text deltas', ratio: 2.8 }] },
  W2: {
    shape: ROUNDS,
    targets: [
      { title: '200 tool rounds', ratio: 2.5 },
      { title: 'the same, with SQLite on our side only', ratio: 1, loop: 'sqlite' },
    ],
  },
  'W2-600': { shape: { rounds: 600 }, targets: [{ title: '600 tool rounds', ratio: 2.5 }] },
  W3: {
    shape: { rounds: 1, deltas: 1, argumentCharacters: 256 * 1024 },
    targets: [{ title: '256 KB of arguments', ratio: 3.5 }],
  },
  W4: {
    shape: { rounds: 2, atOnce: 500 },
    targets: [
      { title: '500 turns at once', ratio: 3.5 },
      { title: 'peak memory, MB', ratio: 1, of: ({ peakMb }) => peakMb },
    ],
  },
  W5: { shape: { atOnce: 1500 }, targets: [{ title: '1,500 one-request turns at once', ratio: 2.5 }] },
  W6: { ...SHORT, shape: { rounds: 2, images: 3 }, targets: [{ title: 'three images of 1 MB', ratio: 1.5 }] },
  W7: { ...SHORT, shape: { rounds: 2, calls: 100 }, targets: [{ title: '100 parallel calls', ratio: 1.5 }] },
  cold: {
    shape: { deltas: 1 },
    method: { cold: true, runs: 9 },
    targets: [
      { title: 'import and a first turn', ratio: 1.4 },
      { title: 'the same, wall ms', ratio: 1, of: ({ wall }) => wall },
    ],
  },
  delta: {
    ...IN_PROCESS,
    shape: { ...DELTAS, inProcess: true },
    targets: [{ title: 'in-process model, µs each', ratio: 2, of: ({ cpu }) => (cpu * 1000) / DELTAS.deltas }],
  },
  round: {
    ...IN_PROCESS,
    shape: { ...ROUNDS, inProcess: true },
    targets: [{ title: 'in-process model, µs each', ratio: 0.5, of: ({ cpu }) => (cpu * 1000) / ROUNDS.rounds }],
  },
};

export const workloads = Object.keys(WORKLOADS);
export const loops = Object.keys(OURS);

export async function measure({ wantsWorkload, wantsLoop, peers, method }) {
  const rows = [['CPU ms, unless stated', 'turnwright', ...peers, 'Best peer ÷ ours', 'Target', '']];
  for (const name of workloads.filter(wantsWorkload)) {
    const { shape, targets, against = peers, ...workload } = WORKLOADS[name];
    const ours = new Set(targets.map(({ loop = 'turnwright' }) => loop).filter(wantsLoop));
    const rivals = peers.filter((peer) => against.includes(peer));
    const names = [...ours, ...rivals];
    const cells = names.map((loop) => ({
      name: `${name} ${loop}`,
      ...(OURS[loop] ?? peerLoop(loop)),
      workload: shape,
    }));
    const results = await compare(cells, { ...workload.method, ...method });
    for (const { title, ratio, loop = 'turnwright', of = ({ cpu }) => cpu } of targets) {
      const figures = new Map(names.map((each, at) => [each, of(results[at])]));
      const reached = Math.min(...rivals.map((peer) => figures.get(peer))) / figures.get(loop);
      const compared = Number.isFinite(reached);
      rows.push([
        `${name}: ${title}`,
        ...[loop, ...peers].map((each) => (figures.has(each) ? figure(figures.get(each)) : '')),
        compared ? times(reached) : '',
        `${ratio}×`,
        compared ? verdict(reached >= ratio) : 'not compared',
      ]);
    }
  }
  return peers.length > 0 ? `${table(rows)}\n\nPeers: ${versionsOf(peers)}.` : table(rows);
}
