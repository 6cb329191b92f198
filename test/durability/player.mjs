// Plays the scenario in a process of its own, on the built package, once for each job that it is sent.
import { setTimeout as sleep } from 'node:timers/promises';
import { play } from './scenario.mjs';

const die = () => process.kill(process.pid, 'SIGKILL');

/** `killAt` and `parkAt` count the moments before and after each write, from 1. */
async function work({ killAt, parkAt, pauseMs, ...job }) {
  let moments = 0;
  function moment(agent) {
    if (++moments === killAt) die();
    if (moments === parkAt) void agent.close({ park: true, graceMs: pauseMs });
  }
  const around = async (proceed, agent) => (moment(agent), await proceed(), moment(agent));
  const results = await play({ ...job, around, pause: pauseMs && (() => sleep(pauseMs)) });
  process.send(results.map(({ stopReason, error }) => ({ stopReason, code: error?.code, message: error?.message })));
}

process.on('message', (job) => void work(job));
process.on('disconnect', () => process.exit());
process.send('ready');
