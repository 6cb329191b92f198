// Every way in, on small and large inputs.
import { existsSync, readFileSync } from 'node:fs';
import { compare } from '../compare.mjs';
import { MEMBRANE } from '../loops/membrane.mjs';
import { FASTEST_PEERS, peerLoop } from '../peers.mjs';
import { figure, table } from '../report.mjs';

const INPUTS = {
  short: { rounds: 1, batches: 20 },
  text: { deltas: 10_000 },
  rounds: { rounds: 50 },
  arguments: { rounds: 1, deltas: 1, argumentCharacters: 128 * 1024 },
  paced: { deltas: 100, paceMs: 1, atOnce: 10 },
  'non-latin': { alphabet: 'other', rounds: 5, deltas: 1000, argumentCharacters: 4096 },
  tools: { tools: 200, rounds: 1, batches: 10 },
  images: { images: 3, rounds: 2 },
  parallel: { rounds: 2, calls: 100 },
  history: { history: 300, turns: 10, deltas: 4, deltaWords: 50 },
};

const PLAIN = { module: './loops/turnwright.mjs' };
const BARE = { module: './loops/membrane.mjs' };
const way = (name, shape) => ({ module: './loops/ways.mjs', way: name, shape });

const OVER_HTTP = {
  anthropic: PLAIN,
  'anthropic-fetch': way('anthropic-fetch'),
  threads: { module: './loops/threads.mjs' },
  openai: way('openai'),
  responses: { module: './loops/responses.mjs' },
  xml: way('xml', { xml: true }),
  'from-ai-sdk': way('from-ai-sdk'),
  'bare-membrane': BARE,
  membrane: { ...way('membrane'), over: 'bare-membrane' },
  'bare-membrane-xml': { ...BARE, shape: { xml: true } },
  'membrane-xml': { ...way('membrane', { xml: true }), over: 'bare-membrane-xml' },
};

const IN_PROCESS = {
  engine: PLAIN,
  locus: way('locus'),
  explicit: way('explicit', { address: '>>general ' }),
  hybrid: way('hybrid', { address: '>>>general ' }),
  disabled: way('disabled'),
  'for-await': way('for-await'),
  subscribers: way('subscribers'),
  viewer: way('viewer'),
  trace: way('trace'),
  sqlite: way('sqlite'),
};

export const workloads = Object.keys(INPUTS);
export const loops = [...Object.keys(OVER_HTTP), ...Object.keys(IN_PROCESS)];

const manifest = new URL(`../../../node_modules/${MEMBRANE}/package.json`, import.meta.url);
const membraneCanRun = existsSync(manifest) || Boolean(process.features.typescript);

function whichMembrane() {
  if (existsSync(manifest)) return `membrane is the real ${JSON.parse(readFileSync(manifest, 'utf8')).version}.`;
  if (membraneCanRun) return "membrane is the tests' double, since the package isn't installed.";
  return "membrane was left out: the package isn't installed, and its double needs Node 24.";
}

async function timesOf(heading, ways, inProcess, { wantsWorkload, method }) {
  const inputs = workloads.filter(wantsWorkload);
  const rows = new Map(ways.map(([name]) => [name, [name]]));
  for (const input of inputs) {
    const cells = ways.map(([name, { module, way, shape }]) => ({
      name: `${input} ${name}`,
      module,
      way,
      workload: { ...INPUTS[input], ...shape, inProcess },
    }));
    const results = await compare(cells, { warmUps: inProcess ? 5 : 2, runs: 3, ...method });
    const cpuOf = new Map(ways.map(([name], at) => [name, results[at].cpu]));
    for (const [name, { over }] of ways) {
      const added = Math.round(100 * (cpuOf.get(name) / cpuOf.get(over) - 1));
      rows.get(name).push(figure(cpuOf.get(name)) + (cpuOf.has(over) ? ` (${added < 0 ? '' : '+'}${added}%)` : ''));
    }
  }
  return table([[heading, ...inputs], ...rows.values()]);
}

export async function measure(options) {
  const chosen = (ways) => Object.entries(ways).filter(([name]) => options.wantsLoop(name));
  const peers = options.peers.filter((name) => FASTEST_PEERS.includes(name)).map((name) => [name, peerLoop(name)]);
  const isMembrane = ([name]) => name.includes('membrane');
  const overHttp = [...chosen(OVER_HTTP).filter((each) => membraneCanRun || !isMembrane(each)), ...peers];
  const inProcess = chosen(IN_PROCESS);
  const parts = [];
  if (overHttp.length > 0) parts.push(await timesOf('CPU ms, over HTTP', overHttp, false, options));
  if (chosen(OVER_HTTP).some(isMembrane)) parts.push(whichMembrane());
  if (inProcess.length > 0) parts.push(await timesOf('CPU ms, in-process', inProcess, true, options));
  return parts.join('\n\n');
}
