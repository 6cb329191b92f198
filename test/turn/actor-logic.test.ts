import { createAgent, fromAgent, memoryStore, tool } from 'turnwright';
import { stateName } from 'turnwright/machines';
import { scriptedModel } from 'turnwright/testing';
import { expect, test } from 'vitest';
import { createActor, createMachine, toPromise, waitFor } from 'xstate';
import { inputsOf, next, resultsOf, watch } from '../harness.ts';
import { call } from '../testing/agents.ts';

const tools = { pay: tool({ description: 'Pay.', needsApproval: true, run: () => 'paid' }) };
const PAY = { blocks: [call('pay', {}, { id: 'call_1' })] };

function setUp(scripts = [], store = memoryStore()) {
  const agent = createAgent({ model: scriptedModel(scripts), tools, store });
  const turns = [];
  agent.on('turn', (turn) => turns.push(watch(turn)));
  const parent = createMachine({
    initial: 'working',
    states: {
      working: { invoke: { id: 'turn', src: fromAgent(agent), input: 'Go.', onDone: 'done' }, on: { leave: 'left' } },
      left: {},
      done: { type: 'final', output: ({ event }) => event.output },
    },
    output: ({ event }) => event.output,
  });
  return { agent, turns, store, parent, actor: (options = { input: 'Go.' }) => createActor(fromAgent(agent), options) };
}

const persisted = (actor) => JSON.parse(JSON.stringify(actor.getPersistedSnapshot()));

test("an invoked turn's output is its result", async () => {
  const { parent, turns } = setUp();
  expect(await toPromise(createActor(parent).start())).toEqual(await turns[0].result);
});

test("its snapshots follow the turn's, and it emits the turn's events", async () => {
  const { actor, turns } = setUp();
  const [running, states, events] = [actor(), new Set(), []];
  running.subscribe(({ value }) => states.add(stateName(value)));
  running.on('*', (event) => events.push(event));
  await toPromise(running.start());
  expect([...states]).toEqual(turns[0].states);
  expect(events).toEqual(turns[0].events);
  expect(running.getSnapshot().matches('completed')).toBe(true);
});

test('it sends nothing until it is started, and takes the options of send', async () => {
  const { agent, actor } = setUp();
  const unstarted = actor({ input: { message: 'Go.', channel: 'general' } });
  await agent.send('First.').result;
  await toPromise(unstarted.start());
  expect((await agent.history()).filter(({ kind }) => kind === 'input')).toMatchObject([{}, { channel: 'general' }]);
});

test.for([
  ['leaving the state', (parent) => parent.send({ type: 'leave' })],
  ['stopping the parent', (parent) => parent.stop()],
  ['a stop event', (parent) => parent.getSnapshot().children.turn.send({ type: 'stop' })],
])('%s stops the turn', async ([, act]) => {
  for (const waits of [false, true]) {
    const { parent, agent } = setUp([PAY]);
    const announced = next(agent, 'turn');
    const running = createActor(parent).start();
    if (waits) await next(running.getSnapshot().children.turn, 'approval');
    act(running);
    expect(await (await announced).result).toMatchObject({ status: 'stopped' });
  }
});

test.for([
  [{ type: 'approve', callId: 'call_1' }, 'paid'],
  [{ type: 'deny', callId: 'call_1', reason: 'Too dear.' }, 'Too dear.'],
])('it takes a steer, and %o', async ([decision, told]) => {
  const { agent, actor } = setUp([PAY]);
  const running = actor().start();
  await next(running, 'approval');
  running.send({ type: 'steer', message: 'Hurry.' });
  running.send(decision);
  await toPromise(running);
  expect(inputsOf(await agent.history())).toEqual(['Go.', 'Hurry.']);
  expect(resultsOf(await agent.history())[0].content).toContain(told);
});

async function parked() {
  const { agent, actor, store } = setUp([PAY]);
  const running = actor().start();
  await next(running, 'approval');
  const snapshot = persisted(running);
  await agent.close();
  return { ...setUp([], store), snapshot };
}

test("restored in mid-turn, it resumes that turn and doesn't send its message again", async () => {
  const { agent, actor, snapshot } = await parked();
  const restored = actor({ snapshot }).start();
  restored.on('approval', ({ callId }) => restored.send({ type: 'approve', callId }));
  expect(await toPromise(restored)).toMatchObject({ stopReason: 'end_turn' });
  expect(inputsOf(await agent.history())).toEqual(['Go.']);
});

test.for([
  [{ type: 'stop' }, 'stopped'],
  [{ type: 'approve', callId: 'call_1' }, 'end_turn'],
])('restored, it heeds %o before the turn has been found', async ([event, stopReason]) => {
  const { actor, snapshot } = await parked();
  const restored = actor({ snapshot }).start();
  restored.send(event);
  expect((await waitFor(restored, ({ status }) => status === 'done', { timeout: 5000 })).output).toMatchObject({
    stopReason,
  });
});

test('restored with no turn to resume, it fails and says so', async () => {
  const { snapshot } = await parked();
  await expect(toPromise(setUp().actor({ snapshot }).start())).rejects.toThrow('no turn to resume');
});

test('restored when it is done, it sends nothing', async () => {
  const { actor, turns } = setUp();
  const running = actor().start();
  await toPromise(running);
  expect(await toPromise(actor({ snapshot: persisted(running) }).start())).toMatchObject({ speech: 'Done.' });
  expect(turns).toHaveLength(1);
});

test('a bad message, or none, is an error of the actor', async () => {
  for (const input of [5, undefined]) {
    const running = setUp().actor({ input });
    const output = toPromise(running);
    running.start();
    await expect(output).rejects.toThrow('agent.send');
  }
});

test('a bad steer is an error of the actor, and stops its turn', async () => {
  const { actor, turns } = setUp([PAY]);
  const running = actor().start();
  const output = toPromise(running);
  await next(running, 'approval');
  running.send({ type: 'steer', message: 5 });
  await expect(output).rejects.toThrow('turn.steer');
  expect(await turns[0].result).toMatchObject({ status: 'stopped' });
});
