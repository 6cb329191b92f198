import { memoryStore, summarize, tool } from 'turnwright';
import { createStepper, ImpossibleStepError, scriptedModel } from 'turnwright/testing';
import { describe, expect, it } from 'vitest';
import { z } from 'zod';
import { inputsOf, kindsOf, noticesOf, resultsOf } from '../harness.ts';
import { newPath, open } from '../stores/fixtures.ts';
import { call, channels, IN_GENERAL, tools } from './agents.ts';

/** A stepper whose turn has just been answered with these blocks. */
async function answered(blocks, agent = {}, options = {}) {
  const stepper = createStepper({ tools, ...agent }, options);
  await stepper.send('Go.', IN_GENERAL);
  await stepper.respond({ blocks });
  return stepper;
}

const contentsOf = async (stepper) => resultsOf(await stepper.history()).map(({ content }) => content);
const eventsOf = (stepper, type) => stepper.trace.flatMap(({ event }) => (event?.type === type ? [event] : []));

describe('a round, step by step', () => {
  it.each([
    ['memory', memoryStore],
    ['SQLite', () => open(newPath())],
  ])('shows the state and the history after each step, in %s', async (_name, createStore) => {
    const store = createStore();
    const stepper = createStepper({ tools }, { store });
    const standing = async () => `${stepper.state}: ${kindsOf(await stepper.history()).join(' ')}`;

    await stepper.send('Go.');
    expect(await standing()).toBe('streaming: input');
    await stepper.respond({ blocks: [call('move', { steps: 2 }), call('look')] });
    await stepper.settle('look', { result: 'a wall' });
    expect(await standing()).toBe('waiting_for_tools: input');
    expect(stepper.snapshot.context.round.calls.map(({ status }) => status)).toEqual(['running', 'finished']);

    await stepper.pauseAt('boundary.ready');
    await stepper.pauseAt('boundary.committing');
    await stepper.settle('move');
    expect(await standing()).toBe('boundary.ready: input');
    await stepper.release();
    expect(await standing()).toBe('boundary.committing: input');
    await stepper.release();
    expect(await standing()).toBe('streaming: input response results');
    expect(await contentsOf(stepper)).toEqual(['moved 2', 'a wall']);

    await stepper.respond({ blocks: ['There.'] });
    expect(stepper.result).toMatchObject({ status: 'completed', speech: 'There.', rounds: 2 });
  });

  it('delivers a response in parts', async () => {
    const stepper = createStepper({ tools });
    await stepper.send('Go.');
    await stepper.respondInPart({ blocks: ['East.', call('move')] });
    expect([stepper.state, stepper.calls, eventsOf(stepper, 'text').length]).toEqual(['streaming', [], 1]);
    await stepper.respond({ blocks: [call('look')] });
    expect(stepper.calls.map(({ callId, name }) => `${callId} ${name}`)).toEqual(['call_1 move', 'call_2 look']);
    expect(eventsOf(stepper, 'text')).toHaveLength(1);
  });

  it('gives a call a result with options, or an error, without running its tool', async () => {
    const stepper = await answered([call('move'), call('move')]);
    await stepper.settle('call_2', { throws: 'stuck' });
    await stepper.settle('move', { result: { at: 'dock' }, endTurn: true });
    expect(await contentsOf(stepper)).toEqual(['{"at":"dock"}', expect.stringContaining('"stuck"')]);
    expect(stepper.result.stopReason).toBe('tool_ended');
  });

  it("waits for the host's own slow schema, approval check and tool", async () => {
    const slowly = async (value) => {
      for (let turns = 0; turns < 20; turns++) await new Promise(setImmediate);
      return value;
    };
    const slow = tool({
      description: 'Slow.',
      input: z.object({ to: z.string().refine(() => slowly(true)) }),
      needsApproval: () => slowly(true),
      run: ({ to }) => slowly(`at ${to}`),
    });
    const stepper = await answered([call('slow', { to: 'sea' })], { tools: { slow } });
    expect(stepper.approvals).toMatchObject([{ name: 'slow', input: { to: 'sea' } }]);
    await stepper.approve('slow');
    await stepper.settle('slow');
    expect(await contentsOf(stepper)).toEqual(['at sea']);
  });

  it('waits for a plain JSON Schema, and refuses by it as the engine does', async () => {
    const input = { type: 'object', properties: { to: { type: 'string' } } };
    const agent = { tools: { sail: tool({ description: 'Sail.', input, run: ({ to }) => `at ${String(to)}` }) } };
    const stepper = await answered([call('sail', { to: 3 }), call('sail', { to: 'sea' })], agent);
    await stepper.settle('sail');
    expect(await contentsOf(stepper)).toEqual([expect.stringContaining('schema rejects. to: '), 'at sea']);
  });

  it('holds the calls that a tool makes, one by one', async () => {
    const stepper = await answered([call('script', { calls: ['move', 'pay'] })]);
    await stepper.settle('script');
    await stepper.settle('move');
    await stepper.deny('pay', 'No.');
    expect(await contentsOf(stepper)).toEqual(['script ended']);
    await stepper.verify();
  });
});

describe('stops, crashes and time', () => {
  it('drops a round that is stopped at ready, and stores one that is stopped during its commit', async () => {
    const stoppedAt = async (point) => {
      const stepper = await answered([call('move')]);
      await stepper.pauseAt(point);
      await stepper.settle('move');
      await stepper.stop();
      if (point === 'boundary.committing') await stepper.release();
      return [stepper.state, ...kindsOf(await stepper.history())];
    };
    expect(await stoppedAt('boundary.ready')).toEqual(['stopped', 'input', 'notice']);
    expect(await stoppedAt('boundary.committing')).toEqual(['stopped', 'input', 'response', 'results']);
  });

  it('takes a step from inside a later moment, and lets a stopped call return late', async () => {
    const stepper = createStepper({ tools });
    await stepper.send('Go.');
    await stepper.stop({ at: 'tool:started', nth: 2 });
    await stepper.respond({ blocks: [call('move'), call('look')] });
    expect(stepper.calls).toMatchObject([{ name: 'move', signal: { aborted: true } }]);
    await stepper.settle('move');
    expect(eventsOf(stepper, 'tool:result_dropped')).toMatchObject([{ content: 'moved 1' }]);
  });

  it('resumes in a new process, in which only the idempotent call runs again', async () => {
    const stepper = await answered([call('move'), call('look')]);
    await stepper.steer('Hurry.');
    await stepper.crash();
    expect([stepper.state, stepper.calls]).toEqual([undefined, []]);
    await stepper.advance(60_000);
    await stepper.resume();
    await stepper.settle('look');
    expect(await contentsOf(stepper)).toEqual([expect.stringContaining('the process died'), 'ok']);
    expect(inputsOf(await stepper.history())).toEqual(['Go.', 'Hurry.']);
  });

  it('loses a held write in a crash', async () => {
    const stepper = await answered([call('move')]);
    await stepper.pauseAt('boundary.committing');
    await stepper.settle('move');
    await stepper.crash();
    expect(kindsOf(await stepper.history())).toEqual(['input']);
    await stepper.resume();
    expect(await contentsOf(stepper)).toEqual(['moved 1']);
  });

  it.each([
    [{ times: 1 }, 'completed', ['input', 'response']],
    [{ times: 1, landed: true }, 'completed', ['input', 'response']],
    [{}, 'failed', ['input']],
    [{ landed: true }, 'failed', ['input', 'response']],
  ])('fails a commit with %o', async (failure, state, kinds) => {
    const stepper = createStepper();
    await stepper.send('Go.');
    await stepper.pauseAt('boundary.committing');
    await stepper.respond({ blocks: ['Gone.'] });
    await stepper.failWrite(failure);
    await stepper.release();
    expect(stepper.state).toBe('boundary.committing');
    await stepper.advance(1000);
    expect([stepper.state, kindsOf(await stepper.history())]).toEqual([state, kinds]);
  });

  it('moves the clock for backoffs and timeouts', async () => {
    const stepper = createStepper({ tools });
    await stepper.send('Go.');
    await stepper.respond({ status: 429, headers: { 'retry-after': '30' } });
    await stepper.advance(29_999);
    expect(stepper.state).toBe('backoff');
    await stepper.advance();
    await stepper.respond({ blocks: [call('look')] });
    await stepper.advance(5000);
    expect(await contentsOf(stepper)).toEqual([expect.stringContaining('timed out')]);
  });

  it.each([
    [
      'a steer whose commit is under way',
      [
        ['respond', { blocks: [call('move')] }],
        ['steer', 'West.'],
        ['pauseAt', 'boundary.committing'],
        ['settle', 'move'],
        ['stop'],
      ],
    ],
    ['a steer made since an earlier stop', [['pauseAt', 'write', { nth: 2 }], ['stop'], ['steer', 'West.'], ['stop']]],
    ['a steer, when nothing can be stored', [['steer', 'West.'], ['failWrite'], ['stop']]],
    [
      'a turn that a steer for an earlier one waits behind',
      [['pauseAt', 'write'], ['stop'], ['send', 'Next.'], ['steer', 'West.'], ['release'], ['stop']],
    ],
    [
      'a turn that has stored nothing, though a crash follows',
      [['stop'], ['stop', { at: 'preparing' }], ['crash', { at: 'written' }], ['send', 'Again.'], ['resume']],
    ],
  ])('keeps the invariants through a stop of %s', async (_name, steps) => {
    const stepper = createStepper({ tools });
    await stepper.send('Go.');
    for (const [name, ...args] of steps) await stepper[name](...args);
    await expect(stepper.verify()).resolves.toBeUndefined();
  });

  it('holds a post', async () => {
    const stepper = createStepper({ speech: { channels } });
    await stepper.pauseAt('post');
    await stepper.send('Go.', IN_GENERAL);
    await stepper.respond({ blocks: ['Gone.'] });
    expect(stepper.result).toBeUndefined();
    await stepper.release();
    expect(noticesOf(await stepper.history())).toEqual(['[delivered] plain speech → general']);
  });
});

it("touches none of the host's own models, store or channels", async () => {
  const model = scriptedModel();
  const store = memoryStore();
  const context = { strategy: summarize({ model }), budget: 1 };
  const agent = { model, fallbacks: [model], store, context, retry: { retries: 0 }, speech: { channels } };
  const stepper = await answered(['Going.', call('move')], agent);
  await stepper.settle('move');
  await stepper.respond({ blocks: [call('move')] });
  await stepper.settle('move');
  expect(stepper.state).toBe('restarting');
  await stepper.respond({ status: 529 });
  await stepper.verify();

  expect([model.requests, await store.conversations()]).toEqual([[], []]);
  expect(stepper.logs).toEqual([expect.stringMatching(/a summary failed.*529/)]);
  expect(stepper.posts).toEqual(expect.arrayContaining([{ channel: 'general', text: 'Going.' }]));
});

describe('a step that is wrong', () => {
  it('says what is possible instead, and changes nothing', async () => {
    const stepper = await answered([call('move'), call('pay')]);
    const error = await stepper.settle('pay').catch((thrown) => thrown);
    expect(error).toBeInstanceOf(ImpossibleStepError);
    expect(error.message).toBe(
      `stepper.settle('pay'): no call "pay" has started. The turn is in waiting_for_tools. Possible now: ` +
        `settle('move'), approve('pay'), deny('pay'), stop(), steer(), close(), crash(), send().`,
    );
    expect(stepper.steps).toHaveLength(2);
  });

  it.each([
    ['no request is open', (stepper) => stepper.respond({})],
    ['awaits approval', (stepper) => stepper.approve('move')],
    ['nothing is paused', (stepper) => stepper.release()],
    ['no timer is waiting', (stepper) => stepper.advance()],
    ['a turn is running', (stepper) => stepper.resume()],
    ['no turn is queued', (stepper) => stepper.stopQueued()],
    ['no turn is running', (stepper) => stepper.crash().then(() => stepper.stop())],
    ['await each step', (stepper) => Promise.all([stepper.stop(), stepper.stop()])],
    ['stepper.stop: at:', (stepper) => stepper.stop({ at: 'ready' })],
    ['stepper.pauseAt: point:', (stepper) => stepper.pauseAt('resuming')],
    ['expected { result } or { throws }', (stepper) => stepper.settle('move', 'moved')],
    ['expected { result } or { throws }', (stepper) => stepper.settle('move', { at: 'dock' })],
    ['stepper.respond: options: Unrecognized key', (stepper) => stepper.respond({ text: 'Hi.' })],
    ['stepper.respond: blocks.0:', (stepper) => stepper.respond({ blocks: [{ name: 'move' }] })],
  ])('throws "%s"', async (message, take) => {
    await expect(take(await answered([call('move')]))).rejects.toThrow(message);
  });

  it("reports the agent's bad options as createAgent does", () => {
    expect(() => createStepper({ tools: { move: { description: 'Move.' } } })).toThrow('tools.move: run:');
    expect(() => createStepper({ speech: { channels: {} } })).toThrow('speech.channels');
    expect(() => createStepper({ context: { strategy: 1 } })).toThrow('context');
  });
});
