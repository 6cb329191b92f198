// `npm run bench`. docs/performance.md gives the method.
import { resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { ALL_PEERS, FASTEST_PEERS, installPeers, peersCanRun } from './peers.mjs';
import { machine, writeIntoPage } from './report.mjs';
import * as bounds from './tables/bounds.mjs';
import * as features from './tables/features.mjs';
import { scanner, store } from './tables/parts.mjs';
import * as targets from './tables/targets.mjs';
import * as ways from './tables/ways.mjs';

/** A table names its `workloads` and any `loops` that it compares, and `measure` gives its Markdown. */
const TABLES = { targets, bounds, ways, features, store, scanner };

const KNOWN = {
  tables: Object.keys(TABLES),
  workloads: Object.values(TABLES).flatMap(({ workloads }) => workloads),
  loops: [...new Set([...Object.values(TABLES).flatMap((table) => table.loops ?? []), ...ALL_PEERS])],
};

const USAGE = `npm run bench -- [options]

  --tables a,b     ${KNOWN.tables.join(', ')}
  --workloads a,b  ${KNOWN.workloads.join(', ')}
  --loops a,b      ${KNOWN.loops.join(', ')}
  --all-peers      Run all five peers, not only ${FASTEST_PEERS.join(' and ')}
  --runs n         Measured runs of each loop on each workload
  --profile dir    Write a CPU profile of each loop on each workload
  --write          Put the figures in docs/performance.md`;

function readOptions() {
  const [text, flag] = [{ type: 'string' }, { type: 'boolean' }];
  const { values } = parseArgs({
    options: {
      tables: text,
      workloads: text,
      loops: text,
      runs: text,
      profile: text,
      'all-peers': flag,
      write: flag,
      help: flag,
    },
  });
  const filter = (kind) => {
    const wanted = values[kind]?.split(',') ?? KNOWN[kind];
    const unknown = wanted.find((name) => !KNOWN[kind].includes(name));
    if (unknown !== undefined) throw new Error(`--${kind} has no "${unknown}"`);
    return (name) => wanted.includes(name);
  };
  if (values.runs !== undefined && !/^[1-9]\d*$/.test(values.runs)) throw new Error('--runs takes a number from 1');
  if (values.write && (values.workloads || values.loops || values.runs || values.profile)) {
    throw new Error("--write takes whole tables, measured by the page's method: choose them with --tables");
  }
  const wantsLoop = filter('loops');
  return {
    ...values,
    wantsTable: filter('tables'),
    wantsWorkload: filter('workloads'),
    wantsLoop,
    peers: (values['all-peers'] || values.loops ? ALL_PEERS : FASTEST_PEERS).filter(wantsLoop),
    method: { ...(values.runs && { runs: Number(values.runs) }), profile: values.profile && resolve(values.profile) },
  };
}

async function main(options) {
  if (options.help) return console.log(USAGE);
  const chosen = Object.entries(TABLES).filter(
    ([name, { workloads, loops }]) =>
      options.wantsTable(name) &&
      workloads.some(options.wantsWorkload) &&
      (!options.loops || (loops && [...loops, ...options.peers].some(options.wantsLoop))),
  );
  if (chosen.length === 0) throw new Error('No table has those workloads and loops');
  if (options.peers.length > 0 && chosen.some(([, { loops }]) => loops)) {
    const reason = `The peers need Node 24 or later, and this is Node ${process.versions.node}`;
    if (peersCanRun) installPeers();
    else if (options.write) throw new Error(`${reason}, so nothing was written`);
    else {
      console.error(`${reason}. turnwright will run alone, and be compared with nothing.`);
      options.peers = [];
    }
  }
  for (const [name, { measure }] of chosen) {
    console.log(`\n## ${name}\n`);
    const text = `${await measure(options)}\n\n${machine()}`;
    console.log(text);
    if (options.write) writeIntoPage(name, text);
  }
}

try {
  await main(readOptions());
} catch (error) {
  console.error(`${error.message}. See npm run bench -- --help`);
  process.exitCode = 1;
}
