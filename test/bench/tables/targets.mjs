// turnwright against the best peer in the same run.
import { compare } from '../compare.mjs';
import { peerLoop, versionsOf } from '../peers.mjs';
import { figure, table, times, verdict } from '../report.mjs';

const OURS = {
  turnwright: { module: './loops/turnwright.mjs' },
  sqlite: { module: './loops/ways.mjs', way: 'sqlite' },
  threads: { module: './loops/threads.mjs' },
  chat: { module: './loops/chat.mjs' },
  bare: { module: './loops/bare.mjs' },
};

/** Whole comparisons differ by a quarter, so each row is the median of this many. */
const COMPARISONS = 3;

const DELTAS = { deltas: 20_000 };
const ROUNDS = { rounds: 200 };
/** These runs take milliseconds, so more are needed for a steady median. */
const SHORT = { method: { warmUps: 5, runs: 15 } };
/** Only pi's model can be replaced. */
const IN_PROCESS = { ...SHORT, against: ['pi'] };
const CHAT = { against: ['ai-sdk'], peer: { module: './peers/ai-sdk-chat.mjs' } };
const wallTime = ({ wall }) => wall;

/** A target is met when the best peer's figure is at least `ratio` times ours. */
const WORKLOADS = {
  W1: { shape: DELTAS, bare: true, targets: [{ title: '20,000 text deltas', ratio: 2.8 }] },
  W2: {
    shape: ROUNDS,
    bare: true,
    targets: [
      { title: '200 tool rounds', ratio: 2.5 },
      { title: 'the same, with SQLite on our side only', ratio: 1, loop: 'sqlite' },
    ],
  },
  'W2-600': {
    shape: { rounds: 600 },
    targets: [
      { title: '600 tool rounds, with threads', ratio: 3, loop: 'threads' },
      { title: 'the same, wall ms', ratio: 1, loop: 'threads', of: wallTime },
      { title: 'the same, without threads on our side', ratio: 2 },
    ],
  },
  W3: {
    shape: { rounds: 1, deltas: 1, argumentCharacters: 256 * 1024 },
    bare: true,
    targets: [{ title: '256 KB of arguments', ratio: 3.5 }],
  },
  W4: {
    shape: { rounds: 2, atOnce: 500 },
    bare: true,
    targets: [
      { title: '500 turns at once', ratio: 3.5 },
      { title: 'peak memory, MB', ratio: 1, of: ({ peakMb }) => peakMb },
    ],
  },
  W5: { shape: { atOnce: 1500 }, bare: true, targets: [{ title: '1,500 one-request turns at once', ratio: 2.5 }] },
  W6: { ...SHORT, shape: { rounds: 2, images: 3 }, targets: [{ title: 'three images of 1 MB', ratio: 1.5 }] },
  W7: {
    ...SHORT,
    shape: { rounds: 2, calls: 100 },
    bare: true,
    targets: [{ title: '100 parallel calls', ratio: 1.5 }],
  },
  cold: {
    shape: { deltas: 1 },
    method: { cold: true, runs: 9 },
    targets: [
      { title: 'import and a first turn', ratio: 1.4 },
      { title: 'the same, wall ms', ratio: 1, of: wallTime },
    ],
  },
  'chat-text': { ...CHAT, shape: DELTAS, targets: [{ title: '20,000 deltas', ratio: 3, loop: 'chat' }] },
  'chat-rounds': { ...CHAT, shape: { rounds: 50 }, targets: [{ title: '50 rounds', ratio: 3, loop: 'chat' }] },
  'chat-short': { ...CHAT, shape: { batches: 50 }, targets: [{ title: '50 short chats', ratio: 3, loop: 'chat' }] },
  delta: {
    ...IN_PROCESS,
    shape: { ...DELTAS, inProcess: true },
    targets: [{ title: 'in-process model, µs each', ratio: 2, of: ({ cpu }) => (cpu * 1000) / DELTAS.deltas }],
  },
  round: {
    ...IN_PROCESS,
    shape: { ...ROUNDS, inProcess: true },
    bare: true,
    targets: [{ title: 'in-process model, µs each', ratio: 0.5, of: ({ cpu }) => (cpu * 1000) / ROUNDS.rounds }],
  },
};

export const workloads = Object.keys(WORKLOADS);
export const loops = Object.keys(OURS);

/** Each comparison's results, by loop. */
async function comparisonsOf(name, names, method) {
  const { shape, method: own, peer } = WORKLOADS[name];
  const cells = names.map((loop) => ({
    name: `${name} ${loop}`,
    ...(OURS[loop] ?? peer ?? peerLoop(loop)),
    workload: shape,
  }));
  const comparisons = [];
  while (comparisons.length < (method.runs || method.profile ? 1 : COMPARISONS)) {
    const results = await compare(cells, { ...own, ...method });
    comparisons.push(new Map(names.map((loop, at) => [loop, results[at]])));
  }
  return comparisons;
}

/** The figures of the comparison that has the median ratio, and the range of the ratios. */
function rowOf({ ratio, loop = 'turnwright', of = ({ cpu }) => cpu }, rivals, comparisons) {
  const outcomes = comparisons
    .map((results) => {
      const [best] = rivals.toSorted((one, other) => of(results.get(one)) - of(results.get(other)));
      const [ours, theirs, bare] = [loop, best, 'bare'].map((each) => results.has(each) && of(results.get(each)));
      return { best, ours, theirs, bare: loop === 'turnwright' && bare, reached: theirs / ours };
    })
    .toSorted((one, other) => one.reached - other.reached);
  const { best, ours, theirs, bare, reached } = outcomes[outcomes.length >> 1];
  const figures = [ours, bare].map((value) => (value ? figure(value) : ''));
  if (!ours || !theirs) return [...figures, '', '', '', `${ratio}×`, 'not compared'];
  const range = `${times(outcomes[0].reached)}–${times(outcomes.at(-1).reached)}`;
  return [...figures, `${figure(theirs)} ${best}`, times(reached), range, `${ratio}×`, verdict(reached >= ratio)];
}

export async function measure({ wantsWorkload, wantsLoop, peers, method }) {
  const rows = [['CPU ms, unless stated', 'turnwright', 'Bare', 'Best peer', 'Peer ÷ ours', 'Range', 'Target', '']];
  const compared = new Set();
  for (const name of workloads.filter(wantsWorkload)) {
    const { targets, bare, against = peers } = WORKLOADS[name];
    const ours = new Set(
      [...targets.map(({ loop = 'turnwright' }) => loop), ...(bare ? ['bare'] : [])].filter(wantsLoop),
    );
    const rivals = peers.length > 0 ? against.filter(wantsLoop) : [];
    for (const peer of rivals) compared.add(peer);
    const comparisons = await comparisonsOf(name, [...ours, ...rivals], method);
    for (const target of targets) rows.push([`${name}: ${target.title}`, ...rowOf(target, rivals, comparisons)]);
  }
  return compared.size > 0 ? `${table(rows)}\n\nPeers: ${versionsOf([...compared])}.` : table(rows);
}
