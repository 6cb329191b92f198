import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { resultsOf } from '../harness.ts';
import { CALLS, errand, PIECES } from './errand.ts';
import { reciter } from './reciter.ts';
import { DIALECTS, SERVERS } from './servers.ts';

/** With room for the token that ends the turn, and one to spare: a response that reaches its limit counts as cut. */
const WHOLE = { maxTokens: PIECES.length + 2 };
const CUTS = PIECES.map((_, index) => ({ maxTokens: index + 1 }));

describe.each(Object.entries(SERVERS))('%s', (_server, start) => {
  let server;
  beforeAll(async () => void (server = await start(reciter(PIECES))));
  afterAll(() => server?.stop());

  describe.each(Object.entries(DIALECTS))('through %s', (_dialect, modelOn) => {
    test('a whole response runs whole, and its results are accepted', async () => {
      const { ran, agentOn } = errand();
      const agent = agentOn(modelOn(server, WHOLE), { limits: { rounds: 2 } });
      const turn = agent.send('Tidy up.');
      const spoken = [];
      turn.on('speech', ({ text }) => spoken.push(text));
      const { error, rounds } = await turn.result;
      expect([error, rounds, ran]).toEqual([undefined, 2, [...CALLS, ...CALLS]]);
      expect(spoken).toEqual(['Tidying up.', 'Tidying up.']);
      expect(resultsOf(await agent.history()).map(({ content }) => content)).toEqual(Array(4).fill('Done.'));
    });

    test.each(CUTS)(
      'a cut after token $maxTokens runs nothing, and the next request is accepted',
      async ({ maxTokens }) => {
        const { ran, agentOn } = errand();
        const cut = await agentOn(modelOn(server, { maxTokens })).send('Tidy up.').result;
        expect([cut.error, cut.stopReason, ran]).toEqual([undefined, 'max_tokens', []]);
        const next = await agentOn(modelOn(server, WHOLE)).send('Try again.').result;
        expect([next.error, ran]).toEqual([undefined, CALLS]);
      },
    );

    test.each(Object.keys(DIALECTS))('what a cut and a whole round leave is accepted through %s', async (other) => {
      const { ran, agentOn } = errand();
      await agentOn(modelOn(server, { maxTokens: PIECES.length - 3 })).send('Tidy up.').result;
      await agentOn(modelOn(server, WHOLE)).send('Try again.').result;
      const { error } = await agentOn(DIALECTS[other](server, WHOLE)).send('Once more.').result;
      expect([error, ran]).toEqual([undefined, [...CALLS, ...CALLS]]);
    });
  });
});
