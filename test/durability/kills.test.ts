import { copyFileSync, readdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { startStandIn } from 'turnwright/testing';
import { describe, expect, onTestFinished, test } from 'vitest';
import { latch, resultsOf } from '../harness.ts';
import { newPath } from '../stores/fixtures.ts';
import { startPlayer } from './players.mjs';
import { check, model, play } from './scenario.mjs';

async function standIn(otherwise = model) {
  const api = await startStandIn({ otherwise });
  onTestFinished(() => api.close());
  return api;
}

function player(options?) {
  const starting = startPlayer(options);
  onTestFinished(async () => {
    await (await starting).kill();
  });
  return starting;
}

/** Copies a store that nothing has open, with its log and the scenario's. */
function copyOf(path) {
  const copy = newPath();
  for (const name of readdirSync(dirname(path))) copyFileSync(join(dirname(path), name), join(dirname(copy), name));
  return copy;
}

const EVERY_CALL = ['after the compaction', 'approved', 'first', 'repeatable', 'spilled'];
const alphabetically = (a, b) => a.localeCompare(b);

test(
  'SIGKILL before or after any write of a turn repeats nothing and loses nothing',
  { timeout: 180_000 },
  async () => {
    const { url, requests } = await standIn();
    const interrupted = { resume: new Set(), send: new Set() };
    let starting = player();
    for (let killAt = 1; ; killAt++) {
      const path = newPath();
      const victim = await starting;
      starting = player();
      const outcome = await victim.play({ path, url, how: 'start', killAt });
      if (outcome !== 'SIGKILL') {
        expect((await check(path, requests)).ran.toSorted(alphabetically)).toEqual(EVERY_CALL);
        break;
      }
      for (const [how, file] of Object.entries({ send: copyOf(path), resume: path })) {
        await play({ path: file, url, how });
        const checked = check(file, requests);
        await expect(checked, `${how}() after kill ${killAt}`).resolves.toBeDefined();
        for (const { content, toolName } of resultsOf((await checked).history)) {
          if (content.includes('the process died')) interrupted[how].add(toolName);
        }
      }
    }
    // Every tool was caught in the act, and only resume() ran the idempotent one again.
    expect(interrupted).toEqual({
      resume: new Set(['act', 'dump', 'pay']),
      send: new Set(['act', 'dump', 'pay', 'put']),
    });
  },
);

test('a takeover before any write of a turn repeats nothing and loses nothing', { timeout: 180_000 }, async () => {
  const { url, requests } = await standIn();
  for (const how of ['resume', 'send', 'takeOver']) {
    const line = how === 'takeOver';
    for (let takeAt = 1, taken = true; taken; takeAt++) {
      const path = newPath();
      let writes = 0;
      async function around(proceed) {
        if (++writes === takeAt) await play({ path, url, how, line });
        await proceed();
      }
      await play({ path, url, how: 'start', line, around });
      await expect(check(path, requests), `${how}() before write ${takeAt}`).resolves.toBeDefined();
      taken = writes >= takeAt;
    }
  }
});

describe('two processes that race for one conversation, with no line to keep them apart', () => {
  test('never both run a call or commit a round, when both are given the same response at once', async () => {
    const [first, second] = await Promise.all([player(), player()]);
    for (const round of [1, 2, 3, 4]) {
      const path = newPath();
      const bothAsked = latch();
      let rival: Promise<any> | undefined;
      let asked = 0;
      const api = await standIn(async (request) => {
        const script = model(request);
        if (!script.blocks.includes(`Round ${round}.`)) return script;
        if (++asked === 1) rival = second.play({ path, url: api.url, how: 'resume', line: false });
        else bothAsked.open();
        return bothAsked.opened.then(() => script);
      });
      const [lost] = await first.play({ path, url: api.url, how: 'start', line: false });
      const [won] = await rival;
      expect([lost.stopReason, won.stopReason]).toEqual(['superseded', 'end_turn']);
      expect((await check(path, api.requests)).ran.toSorted(alphabetically)).toEqual(EVERY_CALL);
    }
  });

  test('never do so either while each keeps taking it back', async () => {
    const players = await Promise.all([player(), player()]);
    const { url, requests } = await standIn();
    for (let trial = 0; trial < 10; trial++) {
      const job = { path: newPath(), url, pauseMs: trial % 3, line: false };
      const compete = async (each) => {
        for (let tries = 0; tries < 8; tries++) {
          const outcomes = await each.play({ ...job, how: tries > 0 || trial % 2 ? 'resume' : 'send' });
          expect(['superseded', 'end_turn']).toEqual(expect.arrayContaining(outcomes.map((o) => o.stopReason)));
        }
      };
      await Promise.all([
        players[0].play({ ...job, how: 'send' }).then(() => compete(players[0])),
        compete(players[1]),
      ]);
      await play({ ...job, how: 'send' });
      await check(job.path, requests);
    }
  });
});

test.each([350, 550, 800])(
  'a disk that fills up at %i blocks fails the turn by name, and loses nothing',
  async (fileBlocks) => {
    const { url, requests } = await standIn();
    const path = newPath();
    const cramped = await player({ fileBlocks });
    const [outcome] = await cramped.play({ path, url, how: 'start' });
    expect(outcome).toEqual({
      stopReason: 'error',
      code: 'io',
      message: expect.stringMatching(/agent\.db.*disk may be full/),
    });
    await play({ path, url, how: 'resume' });
    expect((await check(path, requests)).history).not.toEqual([]);
  },
);
