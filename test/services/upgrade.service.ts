import { execFile } from 'node:child_process';
import { symlinkSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { upgradeWorkflows } from 'turnwright/temporal';
import { expect, onTestFinished, test } from 'vitest';
import { inputsOf, next, noticesOf, resultsOf } from '../harness.ts';
import { newPath } from '../stores/fixtures.ts';
import { call, cluster } from './cluster.ts';
import { databaseUrl } from './fixtures.ts';
import { bundleWorkflowCode, DefaultLogger } from './temporal-worker/index.js';

const RELEASED = '9ec29e8';

/** Builds the released commit, with the worker of its own tests. */
async function released() {
  const cwd = dirname(newPath());
  const run = promisify(execFile);
  await run('git', ['archive', '-o', join(cwd, 'source.tar'), RELEASED]);
  await run('tar', ['xf', 'source.tar'], { cwd });
  for (const path of ['node_modules', 'test/services/temporal-worker/node_modules'])
    symlinkSync(resolve(path), join(cwd, path));
  await run('npm', ['run', 'build'], { cwd });
  const load = (name) => import(pathToFileURL(createRequire(join(cwd, 'any.js')).resolve(`turnwright/${name}`)).href);
  const modules = { ...(await load('temporal')), ...(await load('postgres')) };
  const { code } = await bundleWorkflowCode({
    workflowsPath: modules.workflowsPath,
    logger: new DefaultLogger('WARN'),
  });
  const codePath = join(cwd, 'workflow.js');
  writeFileSync(codePath, code);
  return { ...modules, worker: { file: join(cwd, 'test/services/worker.mjs'), codePath, deadAfterMs: 60_000 } };
}

test('an upgrade from the released version loses no approval, message, wake-up or running turn', async () => {
  const skip = (seconds) => ({ blocks: [{ call: 'skip_reply', input: { wake_in_seconds: seconds } }] });
  const script = [
    { blocks: [call('pay', 'rent')] },
    { blocks: [call('pay', 'bill')] },
    skip(3600),
    { blocks: ['Hi.'] },
  ];
  const all = await cluster([...script, { blocks: [call('work')] }], { workers: 0 });
  const { client, schema: taskQueue, store, agentFor, notes } = all;
  const old = await released();
  const oldStore = old.postgresStore(databaseUrl, { schema: taskQueue });
  onTestFinished(() => oldStore.close());
  const names = ['parked', 'decided', 'sleeping', 'idle', 'running', 'unsent'];
  const before = Object.fromEntries(
    names.map((conversation) => [conversation, old.remoteAgent({ client, store: oldStore, taskQueue, conversation })]),
  );
  const send = (name, text = 'Go.') => before[name].send(text, { channel: 'general' });
  const handleOf = (name) => client.workflow.getHandle(before[name].workflowId);
  const rests = (name) =>
    expect
      .poll(async () => {
        const { pendingActivities, pendingWorkflowTask } = (await handleOf(name).describe()).raw;
        return pendingActivities.length === 0 && !pendingWorkflowTask;
      })
      .toBe(true);

  await all.addWorker(old.worker);
  const parked = send('parked');
  const rent = await next(parked, 'approval');
  const behind = send('parked', 'Journaled.');
  const decided = send('decided');
  const bill = await next(decided, 'approval');
  await send('sleeping').result;
  const asleepAt = Date.now();
  await send('idle').result;
  for (const name of names.slice(0, 4)) await rests(name);
  const working = all.hold('work');
  send('running');
  await working;
  await all.killAll();
  decided.approve(bill.callId).catch(() => {});
  const unsent = send('parked', 'Only signalled.');
  send('unsent');
  await Promise.all(Object.values(before).map((agent) => agent.close()));
  await oldStore.close();

  let upgraded = 0;
  await expect.poll(async () => (upgraded += await upgradeWorkflows({ client, store, taskQueue }))).toBe(6);
  expect(await upgradeWorkflows({ client, store, taskQueue })).toBe(0);
  expect((await handleOf('idle').describe()).status.name).toBe('TERMINATED');
  await all.addWorker();

  const turns = await agentFor('parked').turns();
  expect(turns.map(({ id }) => id)).toEqual([parked.id, behind.id, unsent.id]);
  expect(await turns[0].approvals()).toMatchObject([{ callId: rent.callId, input: { note: 'rent' } }]);
  expect(await turns[0].approve(rent.callId)).toBe(true);
  for (const { result } of turns) expect(await result).toMatchObject({ delivery: { channels: ['general'] } });
  for (const name of ['parked', 'decided', 'running', 'unsent'])
    await expect.poll(async () => (await handleOf(name).describe()).status.name).toBe('COMPLETED');
  const history = (name) => store.history(name);
  expect(inputsOf(await history('parked'))).toEqual(['Go.', 'Journaled.', 'Only signalled.']);
  expect([notes('pay').sort((a, b) => a.localeCompare(b)), notes('work')]).toEqual([['bill', 'rent'], ['it']]);
  expect(resultsOf(await history('running'))).toMatchObject([{ content: expect.stringContaining('may have taken') }]);
  for (const name of ['decided', 'running', 'unsent']) expect(JSON.stringify(await history(name))).toContain('Done.');

  await rests('sleeping');
  const { events } = await handleOf('sleeping').fetchHistory();
  const { eventTime, timerStartedEventAttributes: timer } = events.find((event) => event.timerStartedEventAttributes);
  const wakesAt = (Number(eventTime.seconds) + Number(timer.startToFireTimeout.seconds)) * 1000;
  expect(Math.abs(wakesAt - asleepAt - 3_600_000)).toBeLessThan(60_000);

  // An hour later.
  const [{ scope, fact }] = (await store.peek('sleeping')).journal;
  const { owner } = await store.claim('sleeping');
  await store.write('sleeping', { owner, serial: 1, clear: [scope], journal: [{ scope, fact: { ...fact, at: 0 } }] });
  const woken = next(agentFor('sleeping'), 'turn');
  await client.workflow.getHandle(before.sleeping.workflowId).signal('submit', ['nothing']);
  expect(await (await woken).result).toMatchObject({ speech: 'Done.', delivery: { channels: ['general'] } });
  expect(noticesOf(await history('sleeping')).join()).toContain('3600');
});
