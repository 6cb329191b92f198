import { Client, Connection } from '@temporalio/client';
import { remoteAgent } from 'turnwright/temporal';
import { expect, inject, onTestFinished } from 'vitest';
import { latch } from '../harness.ts';
import { standIn } from '../stand-in/start.ts';
import { databaseUrl, newName, open, sql, start } from './fixtures.ts';

export const call = (name, note = 'it') => ({ call: name, input: { note } });

/** Records a turn's events. */
export function watch(turn) {
  const events = [];
  turn.on('*', (event) => events.push(event));
  return { ...turn, events, of: (type) => events.filter((event) => event.type === type) };
}

/** Worker processes, a client and a stand-in, on a task queue and a schema of their own. */
export async function cluster(scripts, { deadAfterMs = 1000, workers = 1 } = {}) {
  const [name, address, codePath] = [newName(), inject('temporalAddress'), inject('codePath')];
  const api = await standIn(...scripts);
  const store = open(name);
  const connection = await Connection.connect({ address });
  const client = new Client({ connection });
  onTestFinished(() => connection.close());
  const reached = [];
  const traps = new Map();
  const alive = new Set();

  async function addWorker({ file = 'worker.mjs', ...more } = {}) {
    const worker = start(file, { databaseUrl, address, name, apiUrl: api.url, codePath, deadAfterMs, ...more });
    onTestFinished(worker.kill);
    alive.add(worker);
    void worker.ended.then(() => alive.delete(worker));
    worker.child.on('message', ({ point, details, ticket }) => {
      if (!point) return;
      reached.push({ point, details, worker });
      const trap = traps.get(point);
      traps.delete(point);
      void Promise.resolve(trap?.(worker)).then(() => worker.child.send(ticket, () => {}));
    });
    await Promise.race([worker.next(), worker.ended.then(() => Promise.reject(new Error('The worker did not start')))]);
  }
  const addWorkers = (count) => Promise.all(Array.from({ length: count }, () => addWorker()));
  await addWorkers(workers);

  function agentFor(conversation = 'main') {
    const agent = remoteAgent({ client, store, taskQueue: name, conversation });
    onTestFinished(() => agent.close());
    return agent;
  }
  const agent = agentFor();
  const handle = client.workflow.getHandle(agent.workflowId);
  const at = (point) => reached.filter((each) => each.point === point);
  return {
    api,
    schema: name,
    store,
    agent,
    agentFor,
    handle,
    client,
    addWorker,
    addWorkers,
    at,
    killAll: () => Promise.all([...alive].map(({ kill }) => kill())),
    send: (input = 'Go.', options = {}) => watch(agent.send(input, { channel: 'general', ...options })),
    /** The first detail of each arrival at a point, such as a call's note or a post's text. */
    notes: (point) => at(point).map(({ details }) => details[0]),
    /** Resolves when a worker next reaches the point, where it waits until `release` is called. */
    hold: (point) =>
      new Promise((resolve) =>
        traps.set(point, (worker) => {
          const { opened, open: release } = latch();
          resolve({ ...worker, release });
          return opened;
        }),
      ),
    /** Stops the owner's process, and ends its place in line as its lease would 25 seconds later. */
    freeze: async ({ child }) => {
      child.kill('SIGSTOP');
      await sql(`DELETE FROM ${name}.places WHERE rank = (SELECT min(rank) FROM ${name}.places)`);
    },
    hasEnded: () => expect.poll(async () => (await handle.describe()).status.name).toBe('COMPLETED'),
    noActivityIsOpen: () =>
      expect
        .poll(async () => {
          const { pendingActivities, pendingWorkflowTask } = (await handle.describe()).raw;
          return pendingActivities.length === 0 && !pendingWorkflowTask;
        })
        .toBe(true),
    /** The history of each of the workflow's runs, oldest first. */
    histories: async () => {
      const histories = [];
      for (let { runId } = await handle.describe(); runId;) {
        histories.unshift(await client.workflow.getHandle(agent.workflowId, runId).fetchHistory());
        runId = histories[0].events[0].workflowExecutionStartedEventAttributes.continuedExecutionRunId;
      }
      return histories;
    },
  };
}
