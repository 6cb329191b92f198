// Times a healthy round and two repairs, by the length of the context. Run `npm run build && node test/repair/bench.mjs`.
import { createAgent, ModelError, tool } from 'turnwright';

const RUNS = 15;
const median = (values) => Number(values.toSorted((a, b) => a - b)[values.length >> 1].toFixed(2));

/** An agent with this many rounds behind it, on a model in this process, so that only the engine is timed. */
async function conversation(rounds) {
  const provider = { calls: 0, rejections: 0, failure: 'rejected' };
  const respond = async (sink, { tools }) => {
    if (tools.length > 0 && provider.rejections-- > 0) throw new ModelError(provider.failure, 'No.');
    if (tools.length > 0 && provider.calls-- > 0)
      sink.open({ type: 'tool_use', id: '', name: 'look', arguments: '{}', whole: true });
    else sink.text('Done.');
    sink.usage({ inputTokens: 1000 });
    return { stop: 'clean', providerStop: 'stop' };
  };
  const open = (context) => ({ respond: (sink) => respond(sink, context), extend: () => true, close() {} });
  const look = tool({ description: 'Look.', input: { type: 'object' }, run: () => 'A wall. '.repeat(50) });
  const agent = createAgent({
    model: { provider: 'bench', id: 'bench', open },
    tools: { look },
    limits: { rounds: 1e4 },
  });
  async function timed(plan) {
    Object.assign(provider, { calls: 0, rejections: 0 }, plan);
    const began = performance.now();
    await agent.send('Go.').result;
    return performance.now() - began;
  }
  await timed({ calls: rounds });
  return timed;
}

const CASES = {
  'healthy round': async (timed) => (await timed({ calls: 19 })) / 20,
  'overflow, summarised': (timed) => timed({ rejections: 1, failure: 'context_too_long' }),
  'rejection that nothing cures': (timed) => timed({ rejections: Infinity, failure: 'rejected' }),
};

const table = {};
for (const [name, run] of Object.entries(CASES)) {
  // Both are made before either is timed, so that neither finds the process warmer.
  const times = [[], []];
  for (let n = 0; n < RUNS; n++) {
    const both = [await conversation(10), await conversation(2000)];
    for (const which of [n % 2, 1 - (n % 2)]) times[which].push(await run(both[which]));
  }
  table[name] = { '10 rounds, ms': median(times[0]), '2,000 rounds, ms': median(times[1]) };
}
console.table(table);
