// Times rounds with and without hooks, and parallel sub-agents: npm run build && node test/hooks/bench.mjs
import { createAgent, tool } from 'turnwright';
import { scriptedModel } from 'turnwright/testing';

/** Plays `calls(round)` until that is empty. The stand-in's checks would take most of the time, so it has none. */
function playing(calls) {
  let ids = 0;
  const open = ({ messages }) => {
    let round = messages.filter(({ kind }) => kind === 'response').length;
    const respond = async () => {
      const blocks = calls(round++).map((call) => ({ type: 'tool_use', id: `call_${++ids}`, whole: true, ...call }));
      return {
        stop: 'clean',
        providerStop: 'end',
        blocks: blocks.length > 0 ? blocks : [{ type: 'text', text: 'Done.' }],
      };
    };
    return { respond, extend: () => true, close() {} };
  };
  return { ...scriptedModel(), open };
}

const tools = { step: tool({ description: 'Step.', run: () => 'ok' }) };
const stepping = (rounds) => playing((round) => (round < rounds ? [{ name: 'step', arguments: '{}' }] : []));

async function time(name, options, results) {
  const times = [];
  for (let run = 0; run < 9; run++) {
    const agent = createAgent({ ...options, limits: { rounds: Infinity, concurrency: 1000 } });
    const before = process.cpuUsage();
    await agent.send('Go.').result;
    const { user, system } = process.cpuUsage(before);
    times.push((user + system) / 1000);
    const good = (await agent.history()).flatMap(({ kind, content }) => (kind === 'results' ? content : []));
    if (good.filter(({ isError }) => !isError).length !== results) throw new Error(`${name}: calls failed`);
  }
  console.log(`${name}: ${times.sort((a, b) => a - b)[4].toFixed(0)} ms of CPU (median of 9)`);
}

const quiet = { beforeRequest() {}, beforeCall() {}, afterCall() {} };
const busy = { ...quiet, beforeRequest: ({ round }) => ({ system: `Round ${round}.`, tools }) };
for (const rounds of [20, 200, 800]) {
  await time(`${rounds} rounds, no hooks`, { model: stepping(rounds), tools }, rounds);
  await time(`${rounds} rounds, three hooks`, { model: stepping(rounds), tools, hooks: quiet }, rounds);
  await time(`${rounds} rounds, a new system prompt in each`, { model: stepping(rounds), hooks: busy }, rounds);
}
const child = createAgent({ model: stepping(1), tools }).asTool({ description: 'Help.' });
for (const count of [10, 100, 400]) {
  const calls = Array(count).fill({ name: 'child', arguments: '{"task":"Go."}' });
  await time(
    `${count} parallel sub-agents`,
    { model: playing((round) => (round ? [] : calls)), tools: { child } },
    count,
  );
}
