import { createAgent, skipReply, think, toolResult } from 'turnwright';
import { manualClock, scriptedModel } from 'turnwright/testing';
import { describe, expect, it } from 'vitest';
import { logging, never } from '../durability/setup.ts';
import { latch, resultsOf } from '../harness.ts';
import { call, delegate, family, says } from './family.ts';

const deploy = says('Let me see.', call('deploy'));

describe("a sub-agent's result", () => {
  it("is its last round's words, from a conversation named by the call's key, and nothing of it is posted", async () => {
    const { turn, results, store, runs } = await family([deploy, says('Deployed.')]);
    const { id, of } = await turn('Go.', { data: { user: 'ada' } });
    const [{ toolUseId, content, isError }] = await results();
    expect([content, isError, runs[0].data]).toEqual(['Deployed.', undefined, { user: 'ada' }]);
    expect(await store.history(`${id}:${toolUseId}`)).toHaveLength(4);
    expect(of('speech').map(({ text }) => text)).toEqual(['Done.']);
  });

  it('is never the words that it wrote before a call', async () => {
    const { turn, results } = await family([deploy, says()]);
    await turn();
    expect((await results())[0].content).toBe('(no output)');
  });

  const cut = 'It is safe to delete the table, except';
  it.each([
    ['max_tokens', { blocks: [cut], stop: 'max_tokens' }, {}],
    ['refusal', { blocks: [cut], stop: 'refusal' }, { resultGuard: false }],
    ['error', { status: 401 }, {}],
    ['limit (rounds)', says(), { limits: { rounds: 1 } }],
    ['tool_ended', says(call('dock')), { tools: { dock: logging([], () => toolResult('', { endTurn: true })) } }],
    ['hook_ended', says(), { hooks: { beforeRequest: ({ round }) => ({ stop: round === 1 }) } }],
  ])('is an error that lists its calls if it ends with %s', async (ending, script, child) => {
    const { turn, results } = await family([deploy, script], { child });
    await turn();
    const [{ content, isError }] = await results();
    expect([isError, content.includes(`ended with ${ending}`), content.includes(cut)]).toEqual([true, true, false]);
    expect(content).toContain('- deploy with arguments "{}": finished');
  });

  it('lists its calls after a timeout, which stops it', async () => {
    const [clock, entered] = [manualClock(), latch()];
    const child = { tools: { slow: logging([], (_input, { signal }) => (entered.open(signal), never())) } };
    const world = await family([deploy, says(call('slow'))], { child, parent: { clock }, asTool: { timeoutMs: 50 } });
    const turn = world.send();
    const signal: any = await entered.opened;
    await clock.advance(50);
    expect([(await turn.result).stopReason, signal.aborted]).toEqual(['end_turn', true]);
    expect((await world.results())[0].content).toMatch(/timeout[^]*deploy.*finished[^]*slow.*may have taken effect/);
  });

  it('lists the calls of a round that it could not store', async () => {
    const { turn, results, intercept } = await family([deploy], { child: { retry: { baseMs: 0 } } });
    intercept((write, proceed) =>
      JSON.stringify(write.messages ?? []).includes('Let me see') ? Promise.reject(new Error('disk full')) : proceed(),
    );
    await turn();
    expect((await results())[0].content).toMatch(/disk full[^]*- deploy: started/);
  });

  it('holds none of its private words', async () => {
    const child = { tools: { think: think(), skip_reply: skipReply() } };
    const scripts = [
      says({ thinking: 'secret' }, call('think', { thought: 'secret' }), call('deploy')),
      says('A secret.', call('skip_reply', { reason: 'secret' })),
    ];
    const { turn, results, api } = await family(scripts, { child });
    const { events } = await turn();
    expect((await results())[0].content).toMatch(/- deploy with[^]*- skip_reply: started/);
    expect(JSON.stringify([events, api.requests])).not.toContain('secret');
  });

  it('is refused five agents down', async () => {
    const model = scriptedModel([], {
      otherwise: ({ messages }) =>
        messages.length > 1 ? says(JSON.stringify(resultsOf(messages)[0].content)) : says(delegate),
    });
    const agent = createAgent({
      model,
      hooks: { beforeRequest: () => ({ tools: { child: agent.asTool({ description: 'Help.' }) } }) },
    });
    expect((await agent.send('Go.').result).speech).toContain('nested only 5 deep');
    expect(model.requests).toHaveLength(12);
  });
});

describe("a sub-agent's tokens", () => {
  const costly = { ...deploy, usage: { inputTokens: 1000 } };

  it("count in its parent's usage and events, by model", async () => {
    const { turn, results } = await family([costly]);
    const { usage, usageByModel, of } = await turn();
    const [{ toolUseId }] = await results();
    expect(usage.inputTokens).toBe(1030);
    expect(usageByModel).toMatchObject({
      'claude-haiku-5': { inputTokens: 1010 },
      'claude-sonnet-5-5': { inputTokens: 20 },
    });
    expect(of('usage').map(({ parent }) => parent)).toEqual([undefined, toolUseId, toolUseId, undefined]);
  });

  it("count against its parent's limit, which parallel children share", async () => {
    const parent = { limits: { tokens: 4000, concurrency: 2 } };
    const { turn, childApi, results } = await family(Array(40).fill(costly), {
      parent,
      first: Array(5).fill(delegate),
    });
    expect(await turn()).toMatchObject({ stopReason: 'limit', limit: 'tokens' });
    // Four requests reach the limit, and the other child may have begun one more.
    expect([4, 5]).toContain(childApi.requests.length);
    for (const { content } of await results()) expect(content).toContain('limit (tokens)');
  });
});
