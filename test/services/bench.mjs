// What a round costs on two workers. It starts both servers, and reads CPU times from Linux's /proc.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { cpus, loadavg } from 'node:os';
import { Client, Connection } from '@temporalio/client';
import { createAgent, tool } from 'turnwright';
import { anthropic } from 'turnwright/anthropic';
import { postgresStore } from 'turnwright/postgres';
import { remoteAgent, startWorker } from 'turnwright/temporal';
import { startStandIn } from 'turnwright/testing';
import { z } from 'zod';
import { startServers } from './servers.mjs';

const MS_PER_TICK = 10;
const RUNS = 3;
const tools = { move: tool({ description: 'Move.', input: z.object({ steps: z.number() }), run: () => 'moved' }) };

function agentsOn(store, baseURL) {
  const model = anthropic({ model: 'claude-sonnet-5-5', apiKey: 'bench-key', baseURL });
  return (conversation) => createAgent({ model, tools, store, conversation });
}

async function work({ databaseUrl, temporalAddress, apiUrl }) {
  const { DefaultLogger, NativeConnection, Runtime, Worker } = await import('./temporal-worker/index.js');
  Runtime.install({ logger: new DefaultLogger('ERROR'), telemetryOptions: { logging: { filter: 'ERROR' } } });
  const connection = await NativeConnection.connect({ address: temporalAddress });
  await startWorker({
    agent: agentsOn(postgresStore(databaseUrl), apiUrl),
    createWorker: (settings) => Worker.create({ ...settings, connection }),
  });
  process.on('disconnect', () => process.exit());
  process.send('ready');
}

/** Of a process and its children, living or dead, since Postgres forks for each connection. */
function cpuMs(pid, withChildren) {
  let ticks = 0;
  for (const each of readdirSync('/proc').filter((name) => /^\d+$/.test(name))) {
    try {
      const fields = readFileSync(`/proc/${each}/stat`, 'utf8').split(') ').at(-1).split(' ').map(Number);
      if (Number(each) === pid || (withChildren && fields[1] === pid))
        ticks += fields.slice(11, withChildren ? 15 : 13).reduce((a, b) => a + b);
    } catch {
      // It ended while we looked.
    }
  }
  return ticks * MS_PER_TICK;
}

/** The input is the number of rounds. Each but the last has a few words and one call. */
function script({ body: { messages } }) {
  const last = (messages.length + 1) / 2 >= Number(messages[0].content[0].text);
  return { blocks: last ? ['Done.'] : ['Moving three steps east.', { call: 'move', input: { steps: 3 } }] };
}

async function measure({ databaseUrl, temporalAddress, pids }, api, workers) {
  const store = postgresStore(databaseUrl);
  const connection = await Connection.connect({ address: temporalAddress });
  const client = new Client({ connection });
  const remote = (conversation) => remoteAgent({ client, store, conversation });
  const local = agentsOn(store, api.url);
  const spent = () => ({
    workers: workers.reduce((sum, { pid }) => sum + cpuMs(pid), 0),
    Temporal: cpuMs(pids.temporal),
    Postgres: cpuMs(pids.postgres, true),
    host: cpuMs(process.pid),
  });

  let named = 0;
  async function run(agentFor, conversations, rounds) {
    const [before, requests, start] = [spent(), api.requests.length, performance.now()];
    const agents = Array.from({ length: conversations }, () => agentFor(`c${named++}`));
    const results = await Promise.all(agents.map((agent) => agent.send(`${rounds}`).result));
    const ms = performance.now() - start;
    const total = conversations * rounds;
    const failed = results.find((each) => each.stopReason !== 'end_turn' || each.rounds !== rounds);
    if (failed) throw new Error(`A turn went wrong: ${JSON.stringify(failed)}`);
    const perRound = (value) => Number((value / total).toPrecision(3));
    const cpu = Object.entries(spent()).map(([name, value]) => [`${name} CPU ms`, perRound(value - before[name])]);
    return {
      'ms/round': perRound(ms),
      'rounds/s': Number(((total / ms) * 1000).toPrecision(3)),
      ...Object.fromEntries(cpu),
      // Above 0, the machine was so loaded that a worker lost a turn to the other.
      'repeated requests': api.requests.length - requests - total,
    };
  }

  async function median(...args) {
    const runs = [];
    while (runs.length < RUNS) runs.push(await run(...args));
    return runs.sort((a, b) => a['ms/round'] - b['ms/round'])[RUNS >> 1];
  }

  await run(remote, 50, 10);
  await run(local, 50, 10);
  const [long, longAlone] = [await median(remote, 1, 100), await median(local, 1, 100)];
  const { events } = await client.workflow.getHandle(remote(`c${named - RUNS - 1}`).workflowId).fetchHistory();
  const [many, manyAlone] = [await median(remote, 200, 5), await median(local, 200, 5)];
  console.table({
    'Temporal, 1 x 100 rounds': long,
    'Postgres alone, 1 x 100 rounds': longAlone,
    'Temporal, 200 x 5 rounds': many,
    'Postgres alone, 200 x 5 rounds': manyAlone,
    'Temporal, 1 x 1 round': await median(remote, 1, 1),
    'Temporal, 200 x 1 round': await median(remote, 200, 1),
  });
  const ratio = (one, other) => (one['ms/round'] / other['ms/round']).toFixed(1);
  const activities = events.filter((event) => event.activityTaskScheduledEventAttributes).length;
  console.log(`A turn of 100 rounds: ${ratio(long, longAlone)} times the wall time of Postgres alone`);
  console.log(`  ${activities} activity, ${events.length} history events`);
  console.log(`200 conversations: 1/${ratio(many, manyAlone)} of the rounds a second of Postgres alone`);
  console.log(`Medians of ${RUNS} runs. Load ${loadavg()[0]} after them`);
  await Promise.all([store.close(), connection.close()]);
}

if (process.send) await work(JSON.parse(process.argv[2]));
else {
  console.log(`Node ${process.version}, ${cpus().length} x ${cpus()[0].model}, load ${loadavg()[0]} before the run`);
  const servers = await startServers();
  const api = await startStandIn({ otherwise: script });
  const workers = [1, 2].map(() => fork(new URL(import.meta.url), [JSON.stringify({ ...servers, apiUrl: api.url })]));
  try {
    await Promise.all(workers.map((worker) => once(worker, 'message')));
    await measure(servers, api, workers);
  } finally {
    for (const worker of workers) worker.kill('SIGKILL');
    await Promise.all([api.close(), servers.stop()]);
  }
}
