import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { describe, expect, inject, test } from 'vitest';
import { next, resultsOf } from '../harness.ts';
import { call, cluster } from './cluster.ts';
import { DefaultLogger, historyToJSON, Runtime, Worker } from './temporal-worker/index.js';

const FOLDER = 'test/services/histories';

Runtime.install({ logger: new DefaultLogger('ERROR'), telemetryOptions: { logging: { filter: 'ERROR' } } });
const replay = (history) => Worker.runReplayHistory({ workflowBundle: { codePath: inject('codePath') } }, history);

/** Workflows that have not ended replay what an earlier version recorded, so add to these and never replace them. */
function record(name, history) {
  const json = historyToJSON(history).replaceAll(/"\d+@[^"]*"/g, '"worker"');
  const path = `${FOLDER}/${name}.json`;
  if (process.env.RECORD_HISTORIES && !existsSync(path)) writeFileSync(path, json);
}

const activitiesOf = ({ events }) => events.filter((event) => event.activityTaskScheduledEventAttributes);

test('a turn is one activity and as many events, however many rounds it has', async () => {
  const rounds = Array.from({ length: 30 }, () => ({ blocks: [call('work')] }));
  const { send, histories, hasEnded } = await cluster([{ blocks: ['Done.'] }, ...rounds], { deadAfterMs: 600_000 });
  const recorded = [];
  for (const rounds of [1, 31]) {
    expect(await send().result).toMatchObject({ rounds });
    await hasEnded();
    recorded.push(...(await histories()));
  }
  // A busy machine can make Temporal try a workflow task twice.
  const steps = ({ events }) =>
    events.filter((event) => !Object.keys(event).some((key) => key.startsWith('workflowTask')));
  expect(recorded.map((history) => [activitiesOf(history).length, steps(history).length])).toEqual([
    [1, 7],
    [1, 7],
  ]);
  record('one-turn', recorded[0]);
});

test('no content passes through Temporal, even by way of a failure', async () => {
  const large = (word) => `CONTENT-${word} ${'x'.repeat(3_000_000)}`;
  const script = [
    { blocks: ['CONTENT-retried'], error: { type: 'overloaded_error', message: 'CONTENT-error' } },
    { blocks: [{ thinking: 'CONTENT-thinking' }, 'CONTENT-text', call('CONTENT-name'), call('pay', 'CONTENT-asked')] },
    { blocks: [call('look', large('arguments'))], deltaSize: 500_000 },
  ];
  const { send, agent, hold, histories, hasEnded } = await cluster(script, { workers: 2 });
  const held = hold('look');
  const turn = send('CONTENT-input', { participant: 'CONTENT-participant', channel: 'CONTENT', data: 'CONTENT' });
  const { callId } = await next(turn, 'approval');
  await hasEnded();
  const runs = await histories();
  await Promise.all([turn.steer(large('steer')), turn.deny(callId, 'CONTENT-reason')]);
  await (await held).kill();
  expect(await turn.result).toMatchObject({ status: 'completed', rounds: 3 });
  expect(JSON.stringify(resultsOf(await agent.history()))).toContain('CONTENT-reason');
  await hasEnded();
  runs.push(...(await histories()));

  const readable = (value) =>
    value instanceof Uint8Array
      ? Buffer.from(value).toString()
      : value instanceof Object
        ? Object.values(value).map(readable).join()
        : String(value);
  const recorded = readable(runs);
  for (const passed of ['"main"', '"answered"', 'Heartbeat']) expect(recorded).toContain(passed);
  expect(recorded).not.toContain('CONTENT');
  expect(recorded.length).toBeLessThan(50_000);
  record('failover', runs.at(-1));
});

test('a wake-up is a timer, which a message cuts short, and every run replays', async () => {
  const skip = (seconds) => ({ blocks: [{ call: 'skip_reply', input: { wake_in_seconds: seconds } }] });
  const { send, histories, hasEnded, noActivityIsOpen } = await cluster([skip(3600), skip(3)]);
  await send().result;
  await noActivityIsOpen();
  await send().result;
  await hasEnded();
  const runs = await histories();
  expect(runs[0].events.some((event) => event.timerCanceledEventAttributes)).toBe(true);
  for (const history of runs) await replay(history);
  record('wake-up-cut-short', runs[0]);
  record('wake-up', runs[1]);
});

describe('a recorded history', () => {
  const read = (file) => JSON.parse(readFileSync(`${FOLDER}/${file}`, 'utf8'));

  test.each(readdirSync(FOLDER))('%s replays', async (file) => {
    await expect(replay(read(file))).resolves.toBeUndefined();
  });

  test('that the workflow departs from does not', async () => {
    const history = read('one-turn.json');
    activitiesOf(history)[0].activityTaskScheduledEventAttributes.activityType.name = 'other';
    await expect(replay(history)).rejects.toMatchObject({ name: 'DeterminismViolationError' });
  });
});
