// The engine's own bounds: memory, how soon a stop settles, and how cost grows.
import { compare } from '../compare.mjs';
import { probe, withServer } from '../processes.mjs';
import { figure, table, verdict } from '../report.mjs';

const probed = (name, workload, job) =>
  withServer((urlOf) => probe('engine', name, { workload, url: urlOf(workload), ...job }));

const idle = (title, workload) => ({
  title: `kB beside its history, ${title}`,
  limit: 10,
  measure: async () => (await probed('idleBytes', { rounds: 1, ...workload })) / 1000,
});

const stop = (title, workload, event) => ({
  title: `ms at the 99th percentile, ${title}`,
  limit: 5,
  measure: () => probed('stopLatency', workload, { event }),
});

/** Ten small turns against one large one, so that both are equally warm. "About ten" is read as under 13. */
const tenfold = (title, shapeOf, size) => ({
  title: `times the CPU, from ${figure(size)} ${title}`,
  limit: 13,
  async measure(method) {
    const cells = [1, 10].map((scale) => ({
      name: `tenfold ${scale * size} ${title}`,
      module: './loops/turnwright.mjs',
      workload: { ...shapeOf(scale * size), batches: 10 / scale, inProcess: true },
    }));
    const [small, large] = await compare(cells, { warmUps: 2, ...method });
    return (10 * large.cpu) / small.cpu;
  },
});

const BOUNDS = {
  idle: [
    idle('in-process', { inProcess: true }),
    idle('over HTTP', {}),
    idle('over HTTP, with a history of 100 kB', { deltaWords: 500 }),
    idle('in XML mode, with a history of 100 kB', { deltaWords: 500, xml: true }),
    idle('over HTTP, with 200 tools', { tools: 200 }),
  ],
  heap: [
    {
      title: 'MB gained from turn 10,000 to turn 100,000',
      limit: 1,
      async measure() {
        const held = await probed('heapOverTurns', { rounds: 1, inProcess: true }, { turns: 100_000 });
        return (held.at(-1) - held[0]) / 1e6;
      },
    },
  ],
  stop: [
    stop('while a tool runs', { rounds: 1, inProcess: true }, 'tool:started'),
    stop('while HTTP streams', { deltas: 1000, paceMs: 1 }, 'text'),
  ],
  tenfold: [
    tenfold('rounds', (rounds) => ({ rounds }), 300),
    tenfold('characters of arguments', (argumentCharacters) => ({ rounds: 1, argumentCharacters }), 300_000),
    tenfold('deltas', (deltas) => ({ deltas }), 100_000),
    tenfold('calls in each round', (calls) => ({ rounds: 2, calls }), 50),
    {
      title: 'times the CPU, from 500 queued messages',
      limit: 13,
      async measure() {
        const cost = (scale) => probed('queueCost', { batches: 10 / scale, inProcess: true }, { sends: 500 * scale });
        return (10 * (await cost(10))) / (await cost(1));
      },
    },
  ],
};

export const workloads = Object.keys(BOUNDS);

export async function measure({ wantsWorkload, method }) {
  const rows = [['', 'Measured', 'Target', '']];
  for (const name of workloads.filter(wantsWorkload)) {
    for (const { title, limit, measure } of BOUNDS[name]) {
      const value = await measure(method);
      rows.push([`${name}: ${title}`, figure(value), `under ${limit}`, verdict(value < limit)]);
    }
  }
  return table(rows);
}
