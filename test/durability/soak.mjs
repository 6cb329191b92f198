// Kills or parks processes at random while they play the scenario beside a rival, and checks each conversation.
// Run `npm run soak -- [kills] [seed]`.
import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { startStandIn } from 'turnwright/testing';
import { startPlayer } from './players.mjs';
import { check, model, play } from './scenario.mjs';

const [wanted = 1000, seed = 1] = process.argv.slice(2).map(Number);
/** A little more than a whole run has of each, so that kills reach its end. */
const [MOMENTS, RUN_MS] = [64, 300];

let draws = 0;
const below = (limit) => createHash('sha256').update(`${seed} ${draws++}`).digest().readUInt32BE() % limit;
const recovery = () => (below(3) === 0 ? 'send' : 'resume');
const RIVALS = [undefined, undefined, 'send', 'reject', 'takeOver', 'resume', 'follow'];

const totals = { conversations: 0, 'kills at a write': 0, 'kills on a timer': 0, 'kills during a recovery': 0 };
Object.assign(totals, {
  parks: 0,
  rivals: 0,
  'turns taken over': 0,
  'calls run': 0,
  'calls interrupted': 0,
  requests: 0,
});
const kills = () => totals['kills at a write'] + totals['kills on a timer'];
let starting = startPlayer();

/** Resolves to whether the process was killed or parked before it had finished. */
async function playAndInterrupt(job) {
  const victim = await starting;
  const end = ['timer', 'timer', 'killAt', 'killAt', 'parkAt'][below(5)];
  const how = RIVALS[below(RIVALS.length)];
  // A recovery has less left to do.
  const share = job.how === 'start' ? 1 : 2;
  const playing = victim.play({ ...job, pauseMs: below(4), [end]: 1 + below(MOMENTS / share) });
  const rival = how && sleep(below(RUN_MS / share)).then(() => play({ ...job, how }));
  if (end === 'timer') await sleep(below(RUN_MS / share)).then(victim.kill);
  const outcome = await playing;
  await victim.kill();
  starting = startPlayer();
  if (typeof outcome === 'string' && outcome !== 'SIGKILL') throw new Error(`A player ended with ${outcome}`);

  const reasons = [outcome, await rival].flat().flatMap((result) => result?.stopReason ?? []);
  const allowed = ['end_turn', 'parked', 'stopped', { takeOver: 'superseded', reject: 'busy' }[how]];
  assert.deepEqual(
    reasons.filter((reason) => !allowed.includes(reason)),
    [],
    `beside a rival's ${how}, a turn ended wrongly in ${job.path}`,
  );
  if (how) totals.rivals++;
  if (reasons.includes('superseded')) totals['turns taken over']++;
  if (reasons.includes('parked')) totals.parks++;
  if (outcome !== 'SIGKILL') return reasons.includes('parked');
  totals[end === 'timer' ? 'kills on a timer' : 'kills at a write']++;
  if (job.how !== 'start') totals['kills during a recovery']++;
  return true;
}

const began = performance.now();
while (kills() < wanted) {
  const api = await startStandIn({ otherwise: model });
  const folder = mkdtempSync(join(tmpdir(), 'turnwright-soak-'));
  const job = { path: join(folder, 'agent.db'), url: api.url };
  const killsBefore = kills();
  let how = 'start';
  while ((await playAndInterrupt({ ...job, how })) && kills() < wanted && below(2) === 0) how = recovery();
  await play({ ...job, how: recovery() });
  const { history, ran } = await check(job.path, api.requests).catch((error) => {
    throw new Error(`Seed ${seed} failed after ${kills()} kills. The store is kept in ${folder}`, { cause: error });
  });
  totals.conversations++;
  totals['calls run'] += ran.length;
  const deaths = JSON.stringify(history).split('the process died').length - 1;
  assert.ok(deaths === 0 || kills() > killsBefore, `no process died, yet ${folder} says that one did`);
  totals['calls interrupted'] += deaths;
  totals.requests += api.requests.length;
  await api.close();
  rmSync(folder, { recursive: true });
  if (totals.conversations % 100 === 0) console.log(`${kills()} kills`);
}
await (await starting).kill();
console.log(
  `Seed ${seed}: every check held after ${kills()} kills, in ${Math.round((performance.now() - began) / 1000)} s.`,
);
console.table(totals);
