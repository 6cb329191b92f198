import { describe, expect, test } from 'vitest';
import { inputsOf, inState, isCommit, kindsOf, move, next } from '../harness.ts';
import { hastyClock, journals, logging, nth, onDisk, turnsOf } from './setup.ts';

/** A turn during whose one call the host does `meanwhile`, and that dies just before its commit. */
async function crashedAfter(meanwhile) {
  const world = await onDisk([{ blocks: [move()] }]);
  const turn = world.send();
  turn.on('tool:started', () => meanwhile(turn, world.agent));
  await world.crashAt('before', isCommit);
  return world;
}

/** The history in short: each input's text, and every other message's kind. */
const outline = (history) => history.map(({ kind, content }) => (kind === 'input' ? content[0].text : kind)).join(' ');

describe('after a crash, resume()', () => {
  test('gives each queued message its own turn, in order, with its channel and speaker', async () => {
    const { reopen, history, journal } = await crashedAfter((_turn, agent) => {
      agent.send('Second.', { channel: 'ops', participant: 'Ada' });
      agent.send('Third.');
    });
    const agent = reopen();
    await Promise.all([turnsOf(agent, 3), agent.resume()]);
    expect(outline(await history())).toBe('Go. response results response Second. response Third. response');
    expect((await history())[4]).toMatchObject({ channel: 'ops', participant: 'Ada' });
    expect(await journal()).toEqual([]);
  });

  test("stores a steer after its round's results", async () => {
    const { recover, history } = await crashedAfter((turn) => turn.steer('West!'));
    await recover('resume');
    expect(outline(await history())).toBe('Go. response results West! response');
  });

  test('keeps the steer of a queued turn behind the message that it follows', async () => {
    const { reopen, history } = await crashedAfter((_turn, agent) => agent.send('Second.').steer('Quickly!'));
    const agent = reopen();
    await Promise.all([turnsOf(agent, 2), agent.resume()]);
    await agent.close();
    expect(inputsOf(await history())).toEqual(['Go.', 'Second.', 'Quickly!']);
  });

  test('stores the message of a queued turn that was stopped, and starts no turn for it', async () => {
    const { recover, history, api } = await crashedAfter((_turn, agent) => agent.send('Never mind.').stop());
    await (await recover('resume')).agent.close();
    expect(outline(await history())).toBe('Go. response results response Never mind.');
    expect(api.requests).toHaveLength(2);
  });

  test('starts the next turn with a steer that came too late for its own', async () => {
    const { send, crashAt, reopen, history } = await onDisk([{ blocks: ['Hello.'] }]);
    const turn = send();
    turn.on('response', () => turn.steer('One more thing.'));
    await crashAt('after', isCommit);
    const agent = reopen();
    await Promise.all([turnsOf(agent, 2), agent.resume()]);
    expect(outline(await history())).toBe('Go. response One more thing. response');
  });

  test('returns the turn of a queued message when the turn before it had ended', async () => {
    const { send, crashAt, recover, history } = await onDisk([]);
    send();
    send('Second.');
    await crashAt('before', nth(2, journals('turn')));
    expect(await recover('resume')).toMatchObject({ status: 'completed' });
    expect(outline(await history())).toBe('Go. response Second. response');
  });

  test('starts no turn for the steer of a turn that was stopped', async () => {
    const { send, crashAt, reopen, history, api } = await onDisk([{ blocks: [move()] }]);
    const turn = send();
    turn.on('tool:started', () => (turn.steer('West!'), turn.stop()));
    await crashAt('after', ({ messages = [] }) => kindsOf(messages).includes('notice'));
    const agent = reopen();
    await (
      await agent.resume()
    )?.result;
    await agent.close();
    expect(outline(await history())).toBe('Go. notice West!');
    expect(api.requests).toHaveLength(1);
  });
});

describe('after a crash, send()', () => {
  test('stores all that waited, in order, before its own message, and runs one turn', async () => {
    const { recover, history, api, journal } = await crashedAfter((turn, agent) => {
      turn.steer('West!');
      agent.send('Second.');
    });
    await recover('send');
    expect(outline(await history())).toBe('Go. response results West! Second. Still there? response');
    expect([api.requests.length, await journal()]).toEqual([2, []]);
  });

  test('never leaves a later message in the journal without the one before it', async () => {
    const { reopen, crashAt, send, recover, history } = await onDisk([{ blocks: [{ call: 'ask' }] }], {
      tools: { ask: logging([], undefined, { needsApproval: true }) },
    });
    const earlier = reopen();
    await next(earlier.send('Go.'), 'approval');
    await earlier.close();
    send('First.');
    send('Second.');
    await crashAt('after', journals('input'));
    await recover('send');
    expect(inputsOf(await history())).toEqual(['Go.', 'First.', 'Second.', 'Still there?']);
  });
});

describe('a steer is stored once', () => {
  test.each(['streaming', 'waiting_for_tools', 'boundary.ready', 'boundary.committing', 'resuming', 'completed'])(
    'when it is made in %s',
    async (state) => {
      const { send, turn, history, journal } = await onDisk([{ blocks: [move()] }]);
      const first = send();
      inState(first, state, () => first.steer('West!'));
      await first.result;
      await turn('Second.');
      await turn('Third.');
      expect(inputsOf(await history())).toEqual(['Go.', 'West!', 'Second.', 'Third.']);
      expect(await journal()).toEqual([]);
    },
  );

  test('when its commit landed but was never acknowledged', async () => {
    const { send, intercept, turn, history } = await onDisk([{ blocks: [move()] }], { clock: hastyClock });
    intercept(async (write, proceed) => {
      await proceed();
      if (kindsOf(write.messages ?? []).includes('results')) throw new Error('the acknowledgement was lost');
    });
    const first = send();
    first.on('tool:started', () => first.steer('West!'));
    expect(await first.result).toMatchObject({ status: 'failed' });
    await turn('Second.');
    expect(inputsOf(await history())).toEqual(['Go.', 'West!', 'Second.']);
  });
});
