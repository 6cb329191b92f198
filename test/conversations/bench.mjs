// Times what a server does for each request, on a short and a long conversation, and a long line of waiters.
// Run `npm run build && node test/conversations/bench.mjs`.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createAgent, memoryStore } from 'turnwright';
import { sqliteStore } from 'turnwright/sqlite';

const folder = mkdtempSync(join(tmpdir(), 'turnwright-bench-'));
const stores = { memory: memoryStore(), SQLite: sqliteStore(join(folder, 'agent.db')) };

/** Answers once `gate` has resolved, and reads nothing, so that only the engine is timed. */
let gate;
const model = {
  provider: 'bench',
  id: 'bench',
  open: () => ({
    async respond(sink) {
      await gate;
      sink.text('Done.');
      return { stop: 'clean', providerStop: 'end_turn' };
    },
    extend: () => true,
    close() {},
  }),
};

const text = (words) => [{ type: 'text', text: words.repeat(20) }];
const history = (length) =>
  Array.from({ length }, (_, at) =>
    at % 2
      ? { kind: 'response', content: text('An answer. '), published: true }
      : { kind: 'input', content: text('Why? ') },
  );

async function timed(work) {
  const began = process.cpuUsage();
  await work();
  const { user, system } = process.cpuUsage(began);
  return Number(((user + system) / 1000).toFixed(1));
}

const inLine = (agent) =>
  new Promise((resolve) => agent.on('queue', (now) => now.matches('waiting_in_line') && resolve()));

async function hold(agent) {
  let release;
  gate = new Promise((resolve) => (release = resolve));
  const turn = agent().send('Hold on.');
  await new Promise((resolve) => turn.on('request', resolve));
  return release;
}

async function answered(turn) {
  const { stopReason, error } = await turn.result;
  if (stopReason !== 'end_turn') throw new Error(stopReason, { cause: error });
}

async function operations(agent, length, name) {
  const messages = history(length);
  const ms = { import: await timed(() => agent().import(messages)) };
  ms.transcript = await timed(() => agent().transcript());
  ms.fork = await timed(() => agent().fork(`${name} copy`));
  const release = await hold(agent);
  ms.active = await timed(() => agent().active());
  const waiter = agent();
  let turn;
  ms['send, until in line'] = await timed(() => {
    const waiting = inLine(waiter);
    turn = waiter.send('Next.');
    return waiting;
  });
  ms['then its result'] = await timed(() => (release(), answered(turn)));
  return ms;
}

async function line(agent, length) {
  const release = await hold(agent);
  const waiters = Array.from({ length }, agent);
  const waiting = Promise.all(waiters.map(inLine));
  let turns;
  const joining = await timed(() => ((turns = waiters.map((each) => each.send('Next.'))), waiting));
  return { 'all in line': joining, 'all answered': await timed(() => (release(), Promise.all(turns.map(answered)))) };
}

const [byLength, byWaiters] = [{}, {}];
for (const [kind, store] of Object.entries(stores)) {
  const on = (conversation) => () => createAgent({ model, store, conversation, context: false });
  await operations(on('warm-up'), 100, 'warm-up');
  for (const length of [10, 20_000])
    byLength[`${kind}, ${length} messages`] = await operations(on(`of ${length}`), length, length);
  for (const length of [100, 1000]) byWaiters[`${kind}, ${length} waiters`] = await line(on(`line ${length}`), length);
  await store.close();
}
rmSync(folder, { recursive: true });
console.log('Milliseconds of CPU');
console.table(byLength);
console.table(byWaiters);
