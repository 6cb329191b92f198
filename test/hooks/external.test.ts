import { tool, toolResult } from 'turnwright';
import { describe, expect, it } from 'vitest';
import { z } from 'zod';
import { never, onDisk } from '../durability/setup.ts';
import { latch, next, noticesOf, resultsOf } from '../harness.ts';

/** A turn whose one call, of an external tool, is waiting. */
async function waiting(options = {}, more = {}) {
  const input = z.object({ exact: z.boolean().default(true) });
  const tools = { locate: tool({ description: 'Ask the browser.', input, external: true, ...more }) };
  const world = await onDisk([{ blocks: [{ call: 'locate', input: {} }] }], { tools, ...options });
  const turn = world.send();
  const { approvals }: any = await next(turn, 'waiting');
  return { ...world, turn, ...approvals[0], result: async () => resultsOf(await world.history())[0] };
}

describe('an external tool', () => {
  it('waits for one answer, which no approval can stand in for', async () => {
    const { turn, callId, input, external, result } = await waiting();
    expect([input, external]).toEqual([{ exact: true }, true]);
    const answers = [turn.approve(callId), turn.answer(callId, { city: 'Oslo' }), turn.answer(callId, 'again')];
    expect(answers).toEqual([false, true, false]);
    await turn.result;
    expect((await result()).content).toBe('{"city":"Oslo"}');
    expect(turn.events.flatMap(({ type }) => (type.startsWith('tool:') && type !== 'tool:input' ? type : []))).toEqual([
      'tool:started',
      'tool:completed',
    ]);
  });

  it('is handed over only once it is approved', async () => {
    const { turn, callId, external, result } = await waiting({}, { needsApproval: true });
    expect([external, turn.answer(callId, 'early'), turn.approve(callId)]).toEqual([undefined, false, true]);
    expect(await next(turn, 'approval')).toMatchObject({ callId, external: true });
    turn.answer(callId, toolResult('No signal.', { isError: true }));
    await turn.result;
    expect(await result()).toMatchObject({ content: 'No signal.', isError: true });
  });

  it('can be denied', async () => {
    const { turn, callId, result } = await waiting();
    turn.deny(callId, 'Not allowed here.');
    await turn.result;
    expect(await result()).toMatchObject({ refused: true, content: expect.stringContaining('Not allowed here.') });
  });

  it('parks, and takes its answer in another process, even if a rule has since turned against it', async () => {
    const { turn, agent, reopen, callId, result } = await waiting();
    await agent.close();
    expect((await turn.result).stopReason).toBe('parked');
    const active = await reopen({ hooks: { beforeCall: () => ({ deny: 'No.' }) } }).active();
    expect(await active.answer(callId, 'Oslo')).toBe(true);
    await active.result;
    expect((await result()).content).toBe('Oslo');
  });

  it('may have taken effect if the turn is stopped', async () => {
    const { turn, callId, history, followUp } = await waiting();
    turn.stop();
    expect(turn.answer(callId, 'late')).toBe(false);
    await followUp();
    expect(noticesOf(await history())[0]).toMatch(/locate.*may have taken effect/);
  });

  it.each([
    ['may have taken effect', false],
    ['Oslo', true],
  ])('is wound up by a new message as "%s"', async (told, isAnswered) => {
    const { turn, agent, callId, recover, result } = await waiting();
    if (isAnswered) turn.answer(callId, 'Oslo');
    await agent.close({ park: true, graceMs: 0 });
    await recover('send');
    expect((await result()).content).toContain(told);
  });

  it('has its answer pass afterCall once, before the journal', async () => {
    const written = [];
    const afterCall = async ({ content }) => `${content.replace('hunter2', '***')}!`;
    const { turn, callId, intercept, result } = await waiting({ hooks: { afterCall } });
    intercept((write, proceed) => (written.push(write), proceed()));
    expect([turn.answer(callId, 'hunter2'), turn.approvals(), turn.answer(callId, 'again')]).toEqual([true, [], false]);
    await turn.result;
    expect((await result()).content).toBe('***!');
    expect(JSON.stringify([written, turn.events])).not.toContain('hunter2');
  });

  it('does not call an answer stored that a stop overtook in the hook', async () => {
    const entered = latch();
    const { turn, agent, callId } = await waiting({ hooks: { afterCall: () => (entered.open(), never()) } });
    const answered = (await agent.active()).answer(callId, 'Oslo');
    await entered.opened;
    turn.stop();
    expect(await answered).toBe(false);
  });

  it('is refused when the host calls it', async () => {
    const { agent } = await waiting();
    expect(await agent.callTool('locate', {}, { approved: true })).toMatchObject({ refused: true });
    await agent.close();
  });
});
