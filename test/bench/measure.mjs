import { setImmediate } from 'node:timers/promises';

export function percentile(values, share) {
  return values.toSorted((a, b) => a - b)[Math.ceil(values.length * share) - 1];
}

const median = (values) => percentile(values, 0.5);

/** Milliseconds. CPU is user and system time on every thread, so it includes the compiler's and the collector's. */
export async function timed(work) {
  const [before, began] = [process.cpuUsage(), performance.now()];
  await work();
  const { user, system } = process.cpuUsage(before);
  return { cpu: (user + system) / 1000, wall: performance.now() - began };
}

export function mediansOf(samples) {
  return Object.fromEntries(Object.keys(samples[0]).map((key) => [key, median(samples.map((each) => each[key]))]));
}

/** The medians of several runs in this process. */
export async function timedRuns(runs, work) {
  const samples = [];
  while (samples.length < runs) {
    await setImmediate();
    samples.push(await timed(work));
  }
  return mediansOf(samples);
}
