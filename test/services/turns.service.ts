import { memoryStore } from 'turnwright';
import { remoteAgent, startWorker } from 'turnwright/temporal';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { inputsOf, kindsOf, next, noticesOf, resultsOf } from '../harness.ts';
import { standIn } from '../stand-in/start.ts';
import { makeAgent } from './agent.mjs';
import { call, cluster, watch } from './cluster.ts';
import { newName, open, sql } from './fixtures.ts';

/** The same agent in this process, with no Temporal. */
async function locally(scripts, conversation = 'main') {
  const { url: apiUrl } = await standIn(...scripts);
  const agent = makeAgent({ apiUrl, store: memoryStore(), conversation, reach: async () => {} });
  const turn = watch(agent.send('Go.', { channel: 'general' }));
  return { result: await turn.result, history: await agent.history(), turn };
}

test("a turn's events, result and history are those of the same agent in one process", async () => {
  const scripts = [
    { blocks: ['Let me see, and at some length.'], error: 'overloaded_error' },
    { blocks: [{ thinking: 'Hm.' }, 'On it.', call('work'), { call: 'work', arguments: '{"no' }] },
    { blocks: ['Cut', call('work')], stop: 'max_tokens' },
  ];
  const local = await locally(scripts);
  const { send, agent, notes } = await cluster(scripts);
  const turn = send();
  const iterated = [];
  for await (const event of turn) iterated.push(event);
  expect(await turn.result).toEqual(local.result);
  expect(await agent.history()).toEqual(local.history);
  expect(iterated).toHaveLength(local.turn.events.length);
  const comparable = (events) => events.map(({ error, ...event }) => ({ ...event, error: error?.message ?? error }));
  for (const { type } of local.turn.events) expect(comparable(turn.of(type))).toEqual(comparable(local.turn.of(type)));
  expect(turn.of('retry')[0].error).toMatchObject({ name: 'ModelError', failure: 'transient' });
  expect(notes('publish')).toEqual(['On it.', 'Cut']);
  expect(await turn.getSnapshot()).toMatchObject({ value: 'completed', context: { ending: { reason: 'max_tokens' } } });
});

test('a failure, an output schema and an awkward name all cross to the client', async () => {
  const { agentFor } = await cluster([{ status: 401 }, { blocks: ['{"steps":"x"}'] }, { blocks: ['{"steps":3}'] }]);
  const agent = agentFor(`a/\0${'long'.repeat(2500)}`);
  expect(await agent.turns()).toEqual([]);
  const { status, error } = await agent.send('Go.').result;
  expect([status, error instanceof Error, error.status]).toEqual(['failed', true, 401]);
  const { output } = await agent.send('How far?', { output: z.object({ steps: z.number() }) }).result;
  expect(output).toEqual({ steps: 3 });
});

test('a steer joins the turn, a late one starts the next, and sends keep their order', async () => {
  const { send, agent, hold, api } = await cluster([{ blocks: [call('work')] }]);
  const turns = [];
  agent.on('turn', (turn) => turns.push(turn));
  const held = hold('work');
  const turn = send();
  const { release } = await held;
  void turn.steer('Steered.');
  const [second, stopped, third] = ['Second.', 'Stopped.', 'Third.'].map((text) => send(text));
  await stopped.stop();
  release();
  await third.result;
  expect([await second.result, await stopped.result]).toMatchObject([{ status: 'completed' }, { status: 'stopped' }]);
  expect(JSON.stringify(api.requests[1].body)).toContain('Steered.');
  await turn.steer('Late.');
  await expect.poll(() => turns).toHaveLength(5);
  expect(await turns[4].result).toMatchObject({ speech: 'Done.', delivery: { channels: ['general'] } });
  expect(inputsOf(await agent.history())).toEqual(['Go.', 'Steered.', 'Second.', 'Stopped.', 'Third.', 'Late.']);
  expect(api.requests).toHaveLength(5);
});

describe('a stop', () => {
  const scripts = [{ blocks: [call('work')] }];

  test("at ready drops the round as it does in one process, from the worker's subscriber or the client", async () => {
    const local = await locally(scripts, 'stops-at-ready');
    expect(kindsOf(local.history)).toEqual(['input', 'notice']);
    const withId = [{ blocks: [{ ...call('work'), id: local.result.dropped.content[0].id }] }];
    const { send, agent, agentFor, hold, api, store } = await cluster([...withId, ...withId]);
    const subscribed = agentFor('stops-at-ready');
    expect(await subscribed.send('Go.', { channel: 'general' }).result).toEqual(local.result);
    expect(await subscribed.history()).toEqual(local.history);

    // A round isn't built until its results are journaled, so holding that write keeps the turn at ready.
    const held = hold('after result');
    const turn = send();
    const { release } = await held;
    await expect.poll(async () => (await turn.getSnapshot()).value).toEqual({ boundary: 'ready' });
    const stopping = turn.stop();
    await expect.poll(async () => (await turn.getSnapshot()).value).toBe('dropped');
    release();
    await stopping;
    expect(await turn.result).toEqual(local.result);
    expect(await agent.history()).toEqual(local.history);
    expect([api.requests.length, (await store.peek('main')).journal]).toEqual([2, []]);
  });

  test('closes a stream, aborts a tool, ends a wait for approval, and is never late for its own send', async () => {
    const script = [{ blocks: ['Half a'], end: 'hang' }, ...scripts, { blocks: [call('pay')] }];
    const { send, agent, hold, api, notes, noActivityIsOpen } = await cluster(script);
    const streaming = send();
    await next(streaming, 'text');
    await streaming.stop();
    await api.requests[0].closed;

    const held = hold('work');
    const working = send();
    await held;
    await working.stop();
    expect(notes('abort')).toEqual(['it']);

    const asking = send();
    await next(asking, 'approval');
    await noActivityIsOpen();
    await asking.stop();

    const unsent = send('Never mind.', { signal: AbortSignal.abort() });
    for (const { result } of [streaming, working, asking, unsent]) expect((await result).stopReason).toBe('stopped');
    expect([api.requests.length, notes('pay'), notes('publish')]).toEqual([3, [], []]);
    expect(noticesOf(await agent.history()).slice(0, 3)).toEqual(Array(3).fill(expect.stringMatching(/^\[turn-inter/)));
  });
});

test('data, an outside tool and a sub-agent that parks all work on a worker', async () => {
  const script = [
    { blocks: [call('pick')] },
    { blocks: [{ call: 'delegate', input: { task: 'Pay.' } }] },
    { blocks: [call('pay', 'rent')] },
    { blocks: ['Paid.'] },
  ];
  const { send, agent, at, hasEnded } = await cluster(script);
  const turn = send('Go.', { data: { user: 7 } });
  const picking = await next(turn, 'approval');
  await hasEnded();
  const asked = next(turn, 'approval');
  expect([picking.external, await turn.answer(picking.callId, 'Blue.')]).toEqual([true, true]);
  const paying = await asked;
  await hasEnded();
  expect(await turn.approvals()).toMatchObject([{ name: 'pay', parent: expect.any(String) }]);
  expect(await turn.approve(paying.callId)).toBe(true);
  expect(await turn.result).toMatchObject({ stopReason: 'end_turn', rounds: 3 });
  expect(resultsOf(await agent.history())).toMatchObject([{ content: 'Blue.' }, { content: 'Paid.' }]);
  expect(at('pay').map(({ details }) => [details[0], details[2]])).toEqual([['rent', { user: 7 }]]);
});

test('active() tells of a parked turn from the store, and its decision continues the turn on a worker', async () => {
  const { send, agentFor, hasEnded, notes } = await cluster([{ blocks: ['May I?', call('pay')] }]);
  const other = agentFor();
  expect(await other.active()).toBeUndefined();
  const turn = send();
  const { callId } = await next(turn, 'approval');
  await hasEnded();
  expect(await send('Me too.', { ifBusy: 'reject' }).result).toMatchObject({ stopReason: 'busy' });
  await hasEnded();
  const active = await other.active();
  expect([active.id, (await active.result).stopReason]).toEqual([turn.id, 'parked']);
  expect(await other.transcript()).toMatchObject([{ kind: 'input' }, { state: 'open', text: 'May I?' }]);
  expect(await Promise.all([active.approve(callId), turn.approve(callId)])).toEqual(
    expect.arrayContaining([true, false]),
  );
  expect([await active.result, await turn.result]).toMatchObject([{ speech: 'Done.' }, { speech: 'Done.' }]);
  expect(notes('pay')).toEqual(['it']);
});

test('a rewind ends a parked turn, and a retry answers what is left', async () => {
  const { send, agent, hasEnded, notes } = await cluster([{ blocks: ['First.'] }, { blocks: [call('pay')] }]);
  await send().result;
  const parked = send('Pay.');
  await next(parked, 'approval');
  await hasEnded();
  await agent.rewind(1);
  expect(await parked.result).toMatchObject({ status: 'stopped' });
  expect(await agent.retry({ channel: 'general' }).result).toMatchObject({ speech: 'Done.' });
  expect([inputsOf(await agent.history()), notes('pay')]).toEqual([['Go.'], []]);
});

test('a retry stops a turn that awaits approval, and does not wait behind it', async () => {
  const { send, agent } = await cluster([{ blocks: [call('pay')] }]);
  const parked = send();
  await next(parked, 'approval');
  const retried = agent.retry({ channel: 'general' });
  expect([await retried.result, await parked.result]).toMatchObject([{ speech: 'Done.' }, { status: 'stopped' }]);
});

describe('bad input', () => {
  const client = { workflow: { signalWithStart: () => Promise.reject(new Error('Temporal is down')) } };

  test('to the client or the worker is a TypeError that names the field', async () => {
    expect(() => remoteAgent({ client: {}, store: open() })).toThrow("remoteAgent: client: expected Temporal's Client");
    expect(() => remoteAgent({ client, store: { peek() {}, history() {} } })).toThrow(
      'store: expected a store with a mailbox',
    );
    expect(() => remoteAgent({ client, store: open() }).send(' ')).toThrow('agent.send: input: the message is empty');
    const agent = remoteAgent({ client, store: open() });
    expect(() => agent.on('text', () => {})).toThrow('agent.on: there is no event "text", only turn');
    expect(() => agent.send('Go.').on('aproval', () => {})).toThrow('turn.on: there is no event "aproval"');
    await expect(startWorker({ agent: {}, createWorker() {} })).rejects.toThrow('startWorker: agent: expected a func');
  });

  test('a send that Temporal does not take gives a failed result, and leaves no words behind', async () => {
    const schema = newName();
    const store = open(schema);
    const { result } = remoteAgent({ client, store }).send('Go.');
    expect(await result).toMatchObject({ status: 'failed', error: { message: 'Temporal is down' } });
    expect(await sql(`SELECT FROM ${schema}.mail`)).toEqual([]);
  });

  test('a message that no worker ever takes does not stay for ever', async () => {
    const schema = newName();
    const deaf = { workflow: { signalWithStart: async () => ({ signaledRunId: 'run' }) } };
    const agent = remoteAgent({ client: deaf, store: open(schema) });
    agent.send('Go.');
    await agent.close();
    expect(
      await sql(`SELECT round(extract(epoch FROM expires - now()) / 86400) AS days FROM ${schema}.mail ORDER BY 1`),
    ).toEqual([{ days: '7' }, { days: '90' }]);
  });

  test('an agent that was made for another conversation is refused, and touches neither', async () => {
    const { agentFor, notes, store, api } = await cluster([]);
    agentFor('misnamed').send('Go.');
    await expect.poll(() => notes('log')[1]).toContain('for the conversation that was named');
    expect([await store.conversations(), api.requests]).toEqual([[], []]);
  });
});
