import { describe, expect, test } from 'vitest';
import { inputsOf, kindsOf, next, noticesOf, resultsOf } from '../harness.ts';
import { call, cluster as clusterOf } from './cluster.ts';
import { sql } from './fixtures.ts';

const COMPLETED = { status: 'completed', stopReason: 'end_turn', speech: 'Done.' };
const cluster = (scripts, options) => clusterOf(scripts, { workers: 2, ...options });

describe('when a worker is killed', () => {
  test('during a tool call, the other finishes the turn, and runs only an idempotent call again', async () => {
    const { send, agent, hold, at, notes, api } = await cluster([{ blocks: ['On it.', call('work'), call('look')] }]);
    const held = Promise.all([hold('work'), hold('look')]);
    const turn = send();
    await next(turn, 'speech');
    const queued = send('And then?');
    const [victim] = await held;
    await victim.kill();
    expect(await turn.result).toMatchObject({ ...COMPLETED, rounds: 2 });
    expect(await queued.result).toMatchObject(COMPLETED);

    expect(at('work')).toHaveLength(1);
    const [first, second] = at('look');
    expect(second.details).toEqual(first.details);
    expect(second.worker.child).not.toBe(victim.child);
    expect(notes('publish')).toEqual(['On it.', 'Done.', 'Done.']);
    const history = await agent.history();
    expect(resultsOf(history)).toMatchObject([
      { isError: true, content: expect.stringContaining('may have taken effect') },
      { content: 'did it' },
    ]);
    expect(inputsOf(history)).toEqual(['Go.', 'And then?']);
    expect(api.requests.map(({ rejected }) => rejected)).toEqual([undefined, undefined, undefined]);
  });

  test('during a stream, the other asks again, and the client is told to discard the text', async () => {
    const { send, agent, at, notes } = await cluster([{ blocks: [call('work')] }, { blocks: ['Half a'], end: 'hang' }]);
    const turn = send();
    await next(turn, 'text');
    await at('work')[0].worker.kill();
    expect(await turn.result).toMatchObject({ ...COMPLETED, rounds: 2 });
    const shown = turn.events.filter(({ type }) => type === 'text' || type === 'retry');
    expect(shown.map(({ text, type }) => text ?? type)).toEqual(['Half a', 'retry', 'Done.']);
    expect([notes('work'), notes('publish')]).toEqual([['it'], ['Done.']]);
    expect(JSON.stringify(await agent.history())).not.toContain('Half a');
  });

  test.each(['before commit', 'after commit', 'before input', 'after input', 'after beginning'])(
    'just %s, the message and the round are stored once and the call runs once',
    async (point) => {
      const { send, agent, hold, notes, api } = await cluster([{ blocks: [call('work')] }]);
      const held = hold(point);
      const turn = send();
      await (await held).kill();
      expect(await turn.result).toMatchObject({ ...COMPLETED, rounds: 2 });
      const history = await agent.history();
      expect(kindsOf(history)).toEqual(['input', 'response', 'results', 'response', 'notice']);
      expect(resultsOf(history)).toMatchObject([{ content: 'did it' }]);
      expect([notes('work'), api.requests.length, notes('log')]).toEqual([['it'], 2, []]);
    },
  );

  test("just after a turn's last write, the client still learns how it ended", async () => {
    const { send, hold, api } = await cluster([]);
    const held = hold('after end');
    const turn = send();
    await (await held).kill();
    expect(await turn.result).toMatchObject({
      status: 'completed',
      stopReason: 'end_turn',
      rounds: 1,
      incomplete: true,
    });
    expect(api.requests).toHaveLength(1);
  });

  test('before a stop reaches it, the other drops the round and begins nothing', async () => {
    const { send, agent, hold, notes, api } = await cluster([{ blocks: [call('look')] }]);
    const held = hold('look');
    const turn = send();
    await (await held).kill();
    await turn.stop();
    expect(await turn.result).toMatchObject({ status: 'stopped', stopReason: 'stopped' });
    expect([notes('look'), api.requests.length]).toEqual([['it'], 1]);
    expect(noticesOf(await agent.history())).toEqual([expect.stringMatching(/^\[turn-interrupted\].*may have taken/s)]);
  });
});

test('a worker that Temporal takes for dead while it lives keeps its turn', async () => {
  const { send, hold, at, api, agent, hasEnded, schema } = await cluster([{ blocks: [call('work')] }]);
  const held = hold('work');
  const turn = send();
  const slow = await held;
  slow.child.kill('SIGSTOP');
  // However long Temporal takes to notice.
  await sql(`UPDATE ${schema}.places SET expires = now() + interval '1 hour'`);
  await expect.poll(() => at('agent').some(({ worker }) => worker.child !== slow.child)).toBe(true);
  slow.child.kill('SIGCONT');
  await turn.steer('Steered.');
  await expect.poll(async () => (await agent.transcript()).at(-1).state).toBe('waiting');
  slow.release();
  expect(await turn.result).toMatchObject({ ...COMPLETED, rounds: 2 });
  await hasEnded();
  expect([resultsOf(await agent.history()), api.requests.length]).toMatchObject([[{ content: 'did it' }], 2]);
  expect([inputsOf(await agent.history()), at('abort')]).toEqual([['Go.', 'Steered.'], []]);
});

test('a worker that froze and comes back stores nothing and takes nothing back', async () => {
  const { send, agent, hold, freeze, notes, api } = await cluster([{ blocks: [call('work', 'one')] }]);
  const held = hold('work');
  const turn = send();
  const frozen = await held;
  const queued = send('And then?');
  await expect.poll(() => agent.turns()).toHaveLength(2);
  await freeze(frozen);
  expect([await turn.result, await queued.result]).toMatchObject([COMPLETED, COMPLETED]);
  const history = await agent.history();

  frozen.child.kill('SIGCONT');
  frozen.release();
  frozen.child.send('close');
  expect(await frozen.ended).toEqual([0, null]);
  expect(await agent.history()).toEqual(history);
  expect([notes('work'), api.requests.length]).toEqual([['one'], 3]);
});

describe('a worker that froze just before it claimed the conversation', () => {
  async function freeze() {
    const all = await cluster([{ blocks: [call('work')] }]);
    const [claiming, working] = [all.hold('before claim'), all.hold('work')];
    const turn = all.send();
    const frozen = await claiming;
    await all.freeze(frozen);
    async function thaw() {
      const claimed = all.hold('after claim');
      frozen.release();
      frozen.child.kill('SIGCONT');
      (await claimed).release();
      frozen.child.send('close');
      await frozen.ended;
    }
    return { ...all, turn, thaw, successor: await working };
  }

  test("does not fail its successor's turn", async () => {
    const { turn, thaw, successor, agent, notes } = await freeze();
    await thaw();
    successor.release();
    expect(await turn.result).toMatchObject({ ...COMPLETED, rounds: 2 });
    expect([inputsOf(await agent.history()), notes('work')]).toEqual([['Go.'], ['it']]);
  });

  test('does not bring back a message that its successor has dealt with', async () => {
    const { turn, thaw, successor, store } = await freeze();
    successor.release();
    await turn.result;
    await thaw();
    expect((await store.peek('main')).journal).toEqual([]);
  });
});

test.each([
  ['close()', 'close', 600_000],
  ['SIGTERM', 'SIGTERM', 600_000],
])('on %s a worker lets its tool finish, and the other goes on with the result', async (_, how, deadAfterMs) => {
  const script = [{ blocks: [call('work', 'one')] }, { blocks: [call('work', 'two')] }];
  const { send, agent, hold, at } = await cluster(script, { deadAfterMs });
  const held = hold('work');
  const turn = send();
  const leaving = await held;
  const draining = hold('parking');
  if (how === 'close') leaving.child.send('close');
  else leaving.child.kill(how);
  (await draining).release();
  leaving.release();
  expect(await turn.result).toMatchObject(COMPLETED);
  expect(await leaving.ended).toEqual([0, null]);
  expect(resultsOf(await agent.history())).toMatchObject([{ content: 'did one' }, { content: 'did two' }]);
  expect(at('work').map(({ worker }) => worker.child === leaving.child)).toEqual([true, false]);
});

test('a turn goes on once the store is back, and its call is not run again', async () => {
  const { send, agent, hold, notes, schema } = await clusterOf([{ blocks: [call('work')] }]);
  const held = hold('work');
  const turn = send();
  const { release } = await held;
  await sql(`ALTER SCHEMA ${schema} RENAME TO away_${schema}`);
  release();
  await expect.poll(() => notes('log').join()).toContain('will be tried again: Cannot use the Postgres store');
  await sql(`ALTER SCHEMA away_${schema} RENAME TO ${schema}`);
  expect(await turn.result).toMatchObject(COMPLETED);
  expect(notes('work')).toEqual(['it']);
  expect(resultsOf(await agent.history())).toMatchObject([{ content: expect.stringContaining('may have taken') }]);
});

test('a turn whose write is refused fails, and does not come back to life', async () => {
  const { send, hold, notes, schema, hasEnded, store } = await clusterOf([{ blocks: [call('work')] }]);
  const held = hold('work');
  const turn = send();
  const { release } = await held;
  await sql(`ALTER TABLE ${schema}.messages ADD CHECK (message NOT LIKE '%"kind":"results"%did it%') NOT VALID`);
  release();
  expect(await turn.result).toMatchObject({ status: 'failed', error: { name: 'PostgresStoreError' } });
  await sql(`ALTER TABLE ${schema}.messages DROP CONSTRAINT messages_message_check`);
  await hasEnded();
  expect([notes('publish'), (await store.peek('main')).journal]).toEqual([[], []]);
  expect(await send('Again.').result).toMatchObject(COMPLETED);
});

test('a conversation that is deleted in mid-turn stays deleted, and its client gets a result', async () => {
  const { send, hold, store, hasEnded, api } = await clusterOf([{ blocks: [call('work')] }]);
  const held = hold('work');
  const turn = send();
  const { release } = await held;
  await store.delete('main');
  release();
  expect(await turn.result).toMatchObject({ status: 'failed', incomplete: true });
  await hasEnded();
  expect([await store.conversations(), api.requests.length]).toEqual([[], 1]);
});

test('requests wait while no worker is up, and each takes effect once and in order', async () => {
  const { send, agent, addWorkers, api } = await clusterOf([], { workers: 0 });
  const [first, stopped, last] = ['First.', 'Stopped.', 'Last.'].map((text) => send(text));
  const stopping = stopped.stop();
  await last.steer('Steered.');
  await addWorkers(2);
  await stopping;
  expect([await first.result, await stopped.result]).toMatchObject([COMPLETED, { stopReason: 'stopped' }]);
  await expect.poll(async () => inputsOf(await agent.history())).toEqual(['First.', 'Stopped.', 'Last.', 'Steered.']);
  expect(await last.result).toMatchObject(COMPLETED);
  expect(JSON.stringify(api.requests[0].body)).not.toContain('Last.');
});

test('an approval needs no workflow, and survives the worker and the client restarting', async () => {
  const script = [{ blocks: ['May I?', call('pay', 'rent'), call('pay', 'yacht'), call('work')] }];
  const { send, agent, agentFor, notes, killAll, addWorkers, hasEnded } = await clusterOf(script);
  const first = send();
  await expect.poll(() => first.of('approval')).toHaveLength(2);
  await hasEnded();
  expect([notes('publish'), notes('work')]).toEqual([['May I?'], ['it']]);
  const queued = send('And then?');
  await agent.close();
  expect(await first.result).toMatchObject({ stopReason: 'parked' });
  await hasEnded();
  await killAll();
  const [rent, yacht] = await first.approvals();
  expect([rent.input, yacht.input]).toEqual([{ note: 'rent' }, { note: 'yacht' }]);

  await addWorkers(1);
  const [turn, behind] = await agentFor().turns();
  const asked = [];
  let spoken = '';
  turn.on('speech:delta', ({ text }) => (spoken += text));
  turn.on('approval', ({ callId }) => asked.push(callId));
  expect([turn.id, behind.id]).toEqual([first.id, queued.id]);
  const { value, context } = await turn.getSnapshot();
  expect([value, ...context.round.calls.map(({ status }) => status)]).toEqual([
    'waiting_for_tools',
    'awaiting_approval',
    'awaiting_approval',
    'finished',
  ]);
  expect(await turn.approve('no such call')).toBe(false);
  expect(await turn.deny(yacht.callId, 'Too dear.')).toBe(true);
  expect(await turn.approve(yacht.callId)).toBe(false);
  expect(await turn.approve(rent.callId)).toBe(true);
  expect([await turn.result, await behind.result]).toMatchObject([COMPLETED, COMPLETED]);
  expect([asked, spoken]).toEqual([[rent.callId, yacht.callId], 'May I?Done.']);
  expect([notes('pay'), notes('work'), notes('publish')]).toEqual([['rent'], ['it'], ['May I?', 'Done.', 'Done.']]);
  expect(resultsOf(await agent.history())).toMatchObject([
    { content: 'did rent' },
    { refused: true, content: expect.stringContaining('Too dear.') },
    { content: 'did it' },
  ]);
});

describe('a wake-up', () => {
  const script = [{ blocks: [{ call: 'skip_reply', input: { wake_in_seconds: 2 } }] }];
  const WOKEN = ['input', 'response', 'results', 'notice', 'response'];

  test('outlives the worker that it was asked of', async () => {
    const { send, agent, killAll, addWorkers, noActivityIsOpen } = await cluster(script, { workers: 1 });
    expect(await send().result).toMatchObject({ stopReason: 'tool_ended' });
    await noActivityIsOpen();
    await killAll();
    await addWorkers(1);
    await expect.poll(async () => kindsOf(await agent.history()).slice(0, 5)).toEqual(WOKEN);
  });

  test('is cancelled by a stop of the turn that asked for it', async () => {
    const later = [{ blocks: [{ call: 'skip_reply', input: { wake_in_seconds: 3600 } }] }];
    const { send, store, noActivityIsOpen, hasEnded, handle } = await clusterOf(later);
    const turn = send();
    await turn.result;
    await noActivityIsOpen();
    expect((await handle.describe()).status.name).toBe('RUNNING');
    await turn.stop();
    await hasEnded();
    expect((await store.peek('main')).journal).toEqual([]);
  });

  test.each(['before beginning', 'after beginning'])('happens once if its worker is killed %s it', async (point) => {
    const { send, agent, hold, api, hasEnded } = await cluster(script);
    const first = hold(point);
    send();
    const { release } = await first;
    const second = hold(point);
    release();
    await (await second).kill();
    await hasEnded();
    expect([kindsOf(await agent.history()).slice(0, 5), api.requests.length]).toEqual([WOKEN, 2]);
  });
});
