// Each feature as a job of some size. A job sets itself up, gives `time` the part that counts, and checks the outcome.
import { equal, ok } from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createAgent, memoryStore, ModelError } from 'turnwright';
import { sqliteStore } from 'turnwright/sqlite';
import { chatHandler } from 'turnwright/ui';
import { optionsOf } from '../loops/turnwright.mjs';
import { percentile, timed } from '../measure.mjs';
import { scriptOf } from '../script.mjs';

const { input, result, toolNames } = scriptOf({});
const text = (words) => ({ type: 'text', text: words });

/** An agent's options for a workload. `callsIn` may change the calls of each response. */
function playing(workload, callsIn = (script, ...at) => script.callsIn(...at)) {
  const script = scriptOf({ ...workload, inProcess: true });
  return optionsOf({ script: { ...script, callsIn: (...at) => callsIn(script, ...at) }, run: () => result });
}

const plain = playing({});

/** A model that answers with no call, once `before` has seen the request. */
const answering = (before) => ({
  ...plain.model,
  open(context) {
    const session = plain.model.open(context);
    return { ...session, respond: async (sink) => (await before(context), session.respond(sink)) };
  },
});

/** Turns of four messages: a question, a call, its result of 1 KB and an answer. */
const historyOf = (length) =>
  Array.from({ length: length / 4 }, (_, at) => [
    { kind: 'input', content: [text(`Tidy up, part ${at}.`)] },
    { kind: 'response', content: [{ type: 'tool_use', id: `old_${at}`, name: toolNames[0], input }], published: true },
    { kind: 'results', content: [{ type: 'tool_result', toolUseId: `old_${at}`, content: result }] },
    { kind: 'response', content: [text('All is tidy. '.repeat(20))], published: true },
  ]).flat();

const answered = async (turn) => equal((await turn.result).stopReason, 'end_turn');
const resultsOf = async (agent) =>
  (await agent.history()).flatMap(({ kind, content }) => (kind === 'results' ? content : []));

/** Starts a turn that holds the conversation, after some rounds, until the function that it gives is called. */
async function hold(agent, rounds) {
  let release;
  const released = new Promise((resolve) => (release = resolve));
  const reached = new Promise((resolve) => {
    const beforeRequest = ({ round }) => (round === rounds ? (resolve(), released) : undefined);
    agent({ ...playing({ rounds }), hooks: { beforeRequest } }).send('Hold on.');
  });
  await reached;
  return () => release();
}

const repair = (failure) => async (size, agent, time) => {
  await agent().import(historyOf(size));
  // An overflow is cured by a shorter context. A rejection spares only the diagnosis, so every remedy is tried.
  const objects = ({ messages, tools }) =>
    failure === 'rejected' ? messages.length > 1 : tools.length > 0 && messages.length > size * 0.75;
  const model = answering((context) => objects(context) && Promise.reject(new ModelError(failure, 'No.')));
  const { stopReason } = await time(() => agent({ model }).send('Go on.').result);
  equal(stopReason, failure === 'rejected' ? 'error' : 'end_turn');
};

const hooked = (changes) => async (rounds, agent, time) => {
  let asked = 0;
  const hooks = {
    beforeRequest: ({ round }) => (asked++, changes(round)),
    beforeCall: () => (asked++, 'allow'),
    afterCall: ({ content }) => (asked++, content),
  };
  // A session counts its own rounds, and a hook may cause a new one for each request.
  let round = 0;
  const options = playing({ rounds }, (script, _round, id) => script.callsIn(round++, id));
  await time(() => answered(agent({ ...options, hooks }).send('Go.')));
  equal(asked, 3 * rounds + 1);
};

const JOBS = {
  async import(size, agent, time) {
    const history = historyOf(size);
    await time(() => agent().import(history));
    equal((await agent().history()).length, size);
  },
  async transcript(size, agent, time) {
    await agent().import(historyOf(size));
    equal((await time(() => agent().transcript())).length, size * 0.75);
  },
  async reload(size, agent, time) {
    await agent().import(historyOf(size));
    const route = chatHandler({ agent: () => agent() });
    const body = await time(async () => (await route(new Request('http://127.0.0.1/chat/id'))).text());
    equal(JSON.parse(body).length, size / 2);
  },
  async fork(size, agent, time) {
    await agent().import(historyOf(size));
    const copy = await time(() => agent().fork(randomUUID()));
    equal((await copy.history()).length, size);
  },
  async rewind(size, agent, time) {
    await agent().import(historyOf(size));
    await time(() => agent().rewind(size / 2));
    equal((await agent().history()).length, size / 2 + 1);
  },
  overflow: repair('context_too_long'),
  rejection: repair('rejected'),
  async active(rounds, agent, time) {
    const release = await hold(agent, rounds);
    let results = 0;
    await time(async () => {
      for await (const { type } of await agent().active())
        if (type === 'tool:completed' && ++results === rounds) release();
    });
    equal(results, rounds);
  },
  async line(size, agent, time) {
    const release = await hold(agent, 0);
    await time(async () => {
      const waiters = Array.from({ length: size }, () => agent());
      const inLine = waiters.map(
        (each) => new Promise((resolve) => each.on('queue', (now) => now.matches('waiting_in_line') && resolve())),
      );
      const turns = waiters.map((each) => each.send('Next.'));
      await Promise.all(inLine).then(release);
      await Promise.all(turns.map(answered));
    });
    equal((await agent().history()).length, 2 * size + 2);
  },
  hooks: hooked(() => undefined),
  prompts: hooked((round) => ({ system: `This is round ${round}.` })),
  async 'sub-agents'(size, agent, time) {
    const child = createAgent(playing({ rounds: 1 })).asTool({ description: 'Helps.' });
    const { model } = playing({ rounds: 1, calls: size }, (script, ...at) =>
      script.callsIn(...at).map((call) => ({ ...call, deltas: ['{"task":"Tidy up."}'] })),
    );
    const parent = agent({ model, tools: { [toolNames[0]]: child } });
    await time(() => answered(parent.send('Go.')));
    equal((await resultsOf(parent)).filter(({ isError }) => !isError).length, size);
  },
  async files(kB, agent, time) {
    const file = (mediaType, start) => {
      const data = Buffer.from(start.padEnd(kB * 500, 'A line of words.\n')).toString('base64');
      return { type: 'file', mediaType, data };
    };
    const files = [file('application/pdf', '%PDF-1.7\n'), file('text/plain', '')];
    let sent;
    const model = answering(({ messages }) => (sent = messages[0].content));
    await time(() => answered(agent({ model }).send([text('Read these.'), ...files])));
    ok(sent[1].data === files[0].data && sent[2].text.length > kB * 500);
  },
};

/** CPU ms for a job of this size, and for one ten times as large. Ten small ones make a run, so both are equally warm. */
export async function tenfold({ job, size, sqlite, runs = 3 }) {
  const store = sqlite ? sqliteStore(join(tmpdir(), `${job}.db`)) : memoryStore();
  async function cpuOf(scale) {
    let total = 0;
    const time = async (work) => {
      let value;
      total += (await timed(async () => (value = await work()))).cpu;
      return value;
    };
    for (let done = 0; done < 10; done += scale) {
      const conversation = randomUUID();
      await JOBS[job](size * scale, (options) => createAgent({ ...plain, store, conversation, ...options }), time);
    }
    return (total * scale) / 10;
  }
  const samples = [];
  while (samples.length <= runs) samples.push([await cpuOf(1), await cpuOf(10)]);
  await store.close();
  return [0, 1].map((at) =>
    percentile(
      samples.slice(1).map((sample) => sample[at]),
      0.5,
    ),
  );
}
