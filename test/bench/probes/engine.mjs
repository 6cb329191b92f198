import { setImmediate } from 'node:timers/promises';
import { createAgent } from 'turnwright';
import { withXmlTools } from 'turnwright/xml';
import { conversationOf, optionsOf } from '../loops/turnwright.mjs';
import { percentile, timedRuns } from '../measure.mjs';
import { scriptOf } from '../script.mjs';

/** Buffers are counted too, since they lie outside the heap. */
async function bytesHeld() {
  for (let pass = 0; pass < 3; pass++) {
    await setImmediate();
    globalThis.gc();
  }
  const { heapUsed, arrayBuffers } = process.memoryUsage();
  return heapUsed + arrayBuffers;
}

/** Gives a function that makes an agent, with its own memory store, and has it take some turns. */
function agentsOf({ workload, url }) {
  const script = scriptOf(workload);
  // A new string each time, or the histories would share one and their copies would not.
  const options = optionsOf({ script, url, run: async () => Buffer.from(script.result).toString() });
  if (script.xml) options.model = withXmlTools(options.model);
  return async (turns) => {
    const agent = createAgent(options);
    const take = conversationOf(agent, script);
    for (let turn = 0; turn < turns; turn++) await take(script.message(turn), () => {});
    return agent;
  };
}

/** What an agent holds after one turn, less what a copy of its history holds. */
export async function idleBytes(job) {
  const agentAfter = agentsOf(job);
  const agents = [];
  for (let count = 0; count < 200; count++) await agentAfter(1);
  const empty = await bytesHeld();
  while (agents.length < 500) agents.push(await agentAfter(1));
  const idle = await bytesHeld();
  const copies = [];
  for (const agent of agents) copies.push(JSON.parse(JSON.stringify(await agent.history())));
  const history = (await bytesHeld()) - idle;
  return (idle - empty - history) / Math.min(agents.length, copies.length);
}

/** Bytes held after each tenth of the turns, which are taken in conversations of ten. */
export async function heapOverTurns({ turns, ...job }) {
  const agentAfter = agentsOf(job);
  const held = [];
  for (let taken = 10; taken <= turns; taken += 10) {
    await (await agentAfter(10)).close();
    if (taken % (turns / 10) === 0) held.push(await bytesHeld());
  }
  return held;
}

/** CPU milliseconds to queue `sends` messages on each of `batches` agents, stop them all, and store them. */
export async function queueCost({ workload, sends }) {
  const script = scriptOf(workload);
  const options = optionsOf({ script, run: () => script.result });
  const { cpu } = await timedRuns(5, async () => {
    for (let batch = 0; batch < script.batches; batch++) {
      const agent = createAgent(options);
      const turns = Array.from({ length: sends }, (_, at) => agent.send(script.message(at)));
      for (const turn of turns) turn.stop();
      await agent.close();
      const { length } = await agent.history();
      if (length !== sends) throw new Error(`${length} of ${sends} messages were stored`);
    }
  });
  return cpu;
}

/** Milliseconds from `stop()` to the result, at the 99th percentile of 1,000 turns stopped just after an `event`. */
export async function stopLatency({ workload, url, event }) {
  const script = scriptOf(workload);
  // The tool ignores its signal and never returns.
  const options = optionsOf({ script, url, run: () => new Promise(() => {}) });
  const waits = [];
  while (waits.length < 1000) {
    const turn = createAgent(options).send(script.message(0));
    await Promise.race([new Promise((resolve) => turn.on(event, resolve)), turn.result]);
    const began = performance.now();
    turn.stop();
    const { status, error } = await turn.result;
    waits.push(performance.now() - began);
    if (status !== 'stopped') throw error ?? new Error(`The turn ${status} before it was stopped`);
  }
  return percentile(waits, 0.99);
}
