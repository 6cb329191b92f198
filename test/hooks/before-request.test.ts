import { skipReply } from 'turnwright';
import { describe, expect, it } from 'vitest';
import { logging, never, onDisk } from '../durability/setup.ts';
import { kindsOf, latch, move, next, resultsOf, sent, setUp, viaAnthropic } from '../harness.ts';

const act = { call: 'act', input: {} };
const thinks = (text, ...blocks) => ({ blocks: [{ thinking: text }, ...blocks] });
const namesIn = ({ body }) => body.tools.map(({ name }) => name).filter((name) => name !== 'read_result');
const thoughtsIn = ({ body }) => sent(body, 'thinking').map(({ thinking }) => thinking);
const byRound =
  (...changes) =>
  ({ round }) =>
    changes[round];

describe('beforeRequest', () => {
  it('is told the round, the usage so far and the data, before each request and each retry', async () => {
    const told = [];
    const beforeRequest = ({ round, usage, data }) => void told.push([round, usage.outputTokens, data]);
    const { turn } = await setUp([{ blocks: [move()] }, { status: 529 }], { hooks: { beforeRequest } });
    await turn('Go.', { data: 'ada' });
    expect(told).toEqual([
      [0, 0, 'ada'],
      [1, 20, 'ada'],
      [1, 20, 'ada'],
    ]);
  });

  it('changes one request only, and stores no notice', async () => {
    const first = { system: 'Be brief.', tools: { act: logging([]) }, notice: 'Two rounds are left.' };
    const world = await setUp([{ blocks: [act] }], { system: 'Help.', hooks: { beforeRequest: byRound(first) } });
    await world.turn();
    const [one, two] = world.api.requests;
    expect([namesIn(one), namesIn(two)]).toEqual([['act'], ['move']]);
    expect(JSON.stringify(one.body)).toMatch(/Be brief[^]*Two rounds are left|Two rounds are left[^]*Be brief/);
    expect(JSON.stringify([two.body, await world.agent.history()])).not.toMatch(/Be brief|Two rounds/);
  });

  it('sends a request to another model, whose tokens are counted apart', async () => {
    const beforeRequest = ({ round }) => (round === 1 ? { model: viaAnthropic(api, { model: 'claude-haiku-5' }) } : {});
    const { api, turn } = await setUp([{ blocks: [move()] }], { hooks: { beforeRequest } });
    const { usageByModel } = await turn();
    expect(api.requests.map(({ body }) => body.model)).toEqual(['claude-sonnet-5-5', 'claude-haiku-5']);
    expect(Object.keys(usageByModel)).toEqual(['claude-sonnet-5-5', 'claude-haiku-5']);
  });

  it('ends the turn with stop, and the conversation goes on', async () => {
    const { api, turn, followUp } = await setUp([{ blocks: [move()] }], {
      hooks: { beforeRequest: byRound({}, { stop: true }) },
    });
    expect(await turn()).toMatchObject({ status: 'completed', stopReason: 'hook_ended', rounds: 1 });
    expect(api.requests).toHaveLength(1);
    await followUp();
  });

  it.each([
    ['throws', () => Promise.reject(new Error('no policy')), 'no policy'],
    ['misspells a field', () => ({ allowedTool: [] }), 'allowedTool'],
    ['returns false', () => false, 'object'],
    ['allows a tool that there is not', () => ({ allowedTools: ['fly'] }), 'fly'],
    ['chooses a tool that there is not', () => ({ toolChoice: { name: 'fly' } }), 'toolChoice'],
    ['brings something that is no tool', () => ({ tools: { fly: { description: 'Fly.' } } }), 'tools.fly'],
  ])('fails the turn, sending nothing, if it %s', async (_how, beforeRequest, cause) => {
    const { api, turn } = await setUp([], { hooks: { beforeRequest } });
    const { status, error, of } = await turn();
    expect([status, api.requests, of('usage')]).toEqual(['failed', [], []]);
    expect(error.message).toContain(cause);
  });

  it('is not waited for by a stop, which aborts its signal', async () => {
    const entered = latch();
    const beforeRequest = ({ signal }) => (entered.open(signal), never());
    const { api, send } = await setUp([], { hooks: { beforeRequest } });
    const turn = send();
    const signal: any = await entered.opened;
    turn.stop();
    expect([(await turn.result).status, signal.aborted, api.requests]).toEqual(['stopped', true, []]);
  });
});

describe('signed thinking and the cache', () => {
  const rounds = [thinks('one', move()), thinks('two', move()), thinks('three', move()), thinks('four', 'Done.')];

  it('are untouched by a hook that makes the same things afresh each time', async () => {
    const options = () => ({ system: 'Help.', tools: { move: logging([]) } });
    const bodies = async (more) => {
      const { api, turn } = await setUp(rounds, more);
      await turn();
      return api.requests.map(({ body }) => body);
    };
    const hooked = await bodies({ hooks: { beforeRequest: options } });
    expect(hooked).toEqual(await bodies(options()));
    expect(thoughtsIn({ body: hooked.at(-1) })).toEqual(['one', 'two', 'three']);
  });

  it.each([
    ['system', { system: 'Other.' }],
    ['tools', { tools: { move: logging([]), act: logging([]) } }],
    ['notice', { notice: 'Hurry.' }],
  ])('stay valid, in the next turn too, when the %s comes and goes', async (_what, change) => {
    const hooks = { beforeRequest: byRound({}, change, {}, change) };
    const { api, turn, followUp } = await setUp(rounds, { hooks });
    expect((await turn()).of('repaired')).toEqual([]);
    await followUp();
    expect(thoughtsIn(api.requests.at(-1))).toEqual(['one', 'three']);
  });
});

it('keeps thinking valid when a tool that the provider rejected stops being offered', async () => {
  const act = logging([]);
  const hooks = { beforeRequest: byRound({ tools: { act, odd: logging([]) } }, { tools: { act } }) };
  const rejection = { status: 400, body: 'tools.1: no good' };
  const { turn, api } = await setUp([rejection, thinks('one', { call: 'act', input: {} })], { hooks });
  expect((await turn()).of('repaired')).toHaveLength(1);
  expect(api.requests.map(({ rejected }) => rejected)).toEqual([undefined, undefined, undefined]);
});

describe('a call is judged against its own request', () => {
  it.each([
    ['tools', { tools: { act: logging([]) } }],
    ['allowedTools', { allowedTools: [] }],
    ['toolChoice', { toolChoice: 'none' }],
  ])('so one that %s left out is refused', async (_field, change) => {
    const hooks = { beforeRequest: byRound(change) };
    const { turn, ran } = await setUp([{ blocks: [move(1)] }, { blocks: [move(2)] }], { hooks });
    await turn();
    expect(ran).toEqual([{ steps: 2 }]);
  });

  it("and words stay private beside a hook's own skip tool", async () => {
    const hooks = { beforeRequest: () => ({ tools: { skip_reply: skipReply() } }) };
    const { turn } = await setUp([{ blocks: ['Not for them.', { call: 'skip_reply', input: {} }] }], { hooks });
    const { of } = await turn();
    expect([of('speech'), of('speech:delta')]).toEqual([[], []]);
  });

  async function resumedWith(beforeRequest, runs) {
    const tools = { act: logging(runs, undefined, { needsApproval: true }) };
    const world = await onDisk([{ blocks: [act, move()] }], { hooks: { beforeRequest: byRound({ tools }) } });
    const crashed = world.crashAt('after', ({ journal }) => journal?.some(({ fact }) => fact.type === 'response'));
    world.send();
    await crashed;
    const agent = world.reopen({ hooks: { beforeRequest: (facts) => beforeRequest(facts, tools) } });
    agent.on('turn', (turn) => turn.on('approval', ({ callId }) => turn.approve(callId)));
    await (
      await agent.resume()
    ).result;
    return { ...world, results: resultsOf(await world.history()) };
  }

  it('after a crash too, whatever the hook offers by then', async () => {
    const runs = [];
    const changed = (_facts, tools) => ({ tools: { ...tools, move: logging(runs) }, allowedTools: ['move'] });
    const { results } = await resumedWith(changed, runs);
    expect(results.map(({ refused }) => refused === true)).toEqual([false, true]);
    expect(runs).toHaveLength(1);
  });

  it('and none runs if the hook then throws', async () => {
    const runs = [];
    const { results, history } = await resumedWith(() => Promise.reject(new Error('down')), runs);
    expect([runs, results.map(({ refused }) => refused)]).toEqual([[], [true, true]]);
    expect(kindsOf(await history())).toEqual(['input', 'response', 'results']);
  });
});

describe('data', () => {
  it('reaches every hook, needsApproval and the tool as a copy, after a restart too, and never the model', async () => {
    const seen = {};
    const see = (who) => (facts) => void ((seen[who] = facts.data.user), (facts.data.user = 'changed'));
    const needsApproval = (_input, facts) => (see('needsApproval')(facts), true);
    const tools = { act: logging([], (_input, context) => see('run')(context), { needsApproval }) };
    const hooks = Object.fromEntries(['beforeRequest', 'beforeCall', 'afterCall'].map((name) => [name, see(name)]));
    const world = await onDisk([{ blocks: [act] }], { tools, hooks });
    const { callId }: any = await next(world.send('Go.', { data: { user: 'ada-77' } }), 'approval');
    await world.agent.close();
    const active = await world.reopen().active();
    await active.approve(callId);
    await active.result;
    expect(Object.values(seen)).toEqual(Array(5).fill('ada-77'));
    expect(JSON.stringify(world.api.requests)).not.toContain('ada-77');
  });

  it('must be JSON', async () => {
    const { agent } = await setUp([]);
    expect(() => agent.send('Go.', { data: { at: new Date() } })).toThrow(/data.*JSON/);
  });
});
