import { describe, expect, test } from 'vitest';
import { inputsOf, isCommit, kindsOf, move, next, noticesOf, resultsOf } from '../harness.ts';
import { open, outsider } from '../stores/fixtures.ts';
import { hastyClock, journals, logging, never, onDisk } from './setup.ts';

const WHOLE_TURN = ['input', 'response', 'results', 'response'];
const broken = new Error('the disk has gone');
const oneRound = (options = {}) => onDisk([{ blocks: ['East.', move()] }], { clock: hastyClock, ...options });

/** Fails each write that `matches`, with or without letting it land. */
const failing = (matches, lands) => async (write, proceed) => {
  const fails = matches(write);
  if (!fails || lands) await proceed();
  if (fails) throw broken;
};

describe.each([
  ['never lands', false],
  ['lands, but is not acknowledged', true],
])('a write that %s', (_what, lands) => {
  test('is retried, and its tools are not', async () => {
    const { intercept, turn, ran, history, journal, api } = await oneRound();
    const tried = new Set();
    intercept(failing(({ serial }) => !tried.has(serial) && tried.add(serial), lands));
    expect(await turn()).toMatchObject({ status: 'completed', rounds: 2 });
    expect(kindsOf(await history())).toEqual(WHOLE_TURN);
    expect([ran.length, api.requests.length, await journal()]).toEqual([1, 2, []]);
  });

  test.each(['resume', 'send'])('fails the turn if it is a commit that keeps failing, until %s()', async (how) => {
    const { intercept, turn, agent, ran, history, journal, followUp } = await oneRound();
    intercept(failing(isCommit, lands));
    const failed = await turn();
    expect(failed).toMatchObject({ status: 'failed', stopReason: 'error', error: broken });
    expect(failed.states.slice(-3)).toEqual(['boundary.committing', 'finalizing', 'failed']);
    expect(await journal()).toEqual(expect.arrayContaining(lands ? ['progress'] : ['response', 'settled']));

    intercept(failing(() => false, lands));
    if (how === 'resume') await (await agent.resume()).result;
    await followUp();
    expect(resultsOf(await history())).toMatchObject([{ content: 'moved 3' }]);
    expect([ran.length, noticesOf(await history())]).toEqual([1, []]);
  });

  test("keeps a call from running if it is the call's start", async () => {
    const { intercept, turn, ran } = await oneRound();
    intercept(failing(journals('started'), lands));
    const { error, of } = await turn();
    expect([error, ran, of('tool:started')]).toEqual([broken, [], []]);
  });

  test('keeps the request from being made if it is the input', async () => {
    const { intercept, turn, api } = await oneRound();
    intercept(failing(journals('turn'), lands));
    expect([(await turn()).error, api.requests]).toEqual([broken, []]);
  });

  test('leaves a stop a stop, and the agent is told of its call once', async () => {
    const { intercept, send, logged, recover, history } = await onDisk([{ blocks: [{ call: 'hang' }] }], {
      clock: hastyClock,
      tools: { hang: logging([], () => (turn.stop(), never())) },
    });
    intercept(failing(({ messages = [] }) => kindsOf(messages).includes('notice'), lands));
    const turn = send();
    expect(await turn.result).toMatchObject({ status: 'stopped' });
    expect(logged).toEqual([expect.stringContaining(broken.message)]);
    await recover('send');
    expect(JSON.stringify(await history()).match(/may have taken effect/g)).toHaveLength(1);
  });
});

test('a failed write aborts the calls that are running, and nothing more is written', async () => {
  const runs = [];
  const { intercept, turn } = await onDisk([{ blocks: [{ call: 'hang' }, move()] }], {
    clock: hastyClock,
    tools: { hang: logging(runs, never) },
  });
  const serials = [];
  intercept((write, proceed) => (serials.push(write.serial), failing(journals('settled'), false)(write, proceed)));
  const { dropped } = await turn();
  expect(runs[0].signal.aborted).toBe(true);
  expect(dropped.calls).toMatchObject([{ started: true }, { result: { content: 'moved 3' } }]);
  expect(serials.slice(-3)).toEqual(Array(3).fill(serials.at(-1)));
});

test('a message queued behind a turn whose commit failed settles that turn, and runs', async () => {
  const { intercept, send, history } = await oneRound();
  intercept(failing((write) => write.owner === 1 && isCommit(write), false));
  const results = await Promise.all([send().result, send('Second.').result]);
  expect(results).toMatchObject([{ status: 'failed' }, { status: 'completed' }]);
  expect(kindsOf(await history())).toEqual(['input', 'response', 'results', 'input', 'response']);
  expect(inputsOf(await history())).toEqual(['Go.', 'Second.']);
});

test('a stop whose write failed is still honoured when the same agent resumes', async () => {
  const { intercept, send, agent, ran } = await onDisk([{ blocks: [{ call: 'hang' }, move()] }], {
    clock: hastyClock,
    tools: { hang: logging([], () => (turn.stop(), never()), { alone: true }) },
  });
  intercept(failing((write) => write.owner === 1 && kindsOf(write.messages ?? []).includes('notice'), false));
  const turn = send();
  await turn.result;
  expect(await (await agent.resume()).result).toMatchObject({ status: 'stopped' });
  expect(ran).toEqual([]);
});

describe('a file that another program locks during a turn', () => {
  async function lockedAtFirstResult(lockTimeoutMs) {
    const world = await oneRound();
    const agent = world.another({ store: open(world.path, { lockTimeoutMs }) });
    const other = outsider(world.path, 'SELECT 1');
    const turn = agent.send('Go.');
    turn.on('tool:completed', () => other.exec('BEGIN IMMEDIATE'));
    await next(turn, 'tool:completed');
    return { ...world, agent, turn, unlock: () => other.exec('ROLLBACK') };
  }

  test('is waited for', async () => {
    const { turn, unlock, history } = await lockedAtFirstResult(50_000);
    await new Promise(setImmediate);
    unlock();
    expect(await turn.result).toMatchObject({ status: 'completed' });
    expect(kindsOf(await history())).toEqual(WHOLE_TURN);
  });

  test('fails the turn by name if it stays locked, and the call is neither repeated nor forgotten', async () => {
    const { turn, unlock, agent, ran, path, history } = await lockedAtFirstResult(0);
    const { error, dropped } = await turn.result;
    expect(error).toMatchObject({ code: 'locked', path });
    expect(dropped.calls).toMatchObject([{ result: { content: 'moved 3' } }]);
    await expect(agent.resume()).rejects.toMatchObject({ code: 'locked' });
    unlock();
    expect(await (await agent.resume()).result).toMatchObject({ status: 'completed' });
    expect(kindsOf(await history())).toEqual(WHOLE_TURN);
    expect(ran).toHaveLength(1);
  });
});
