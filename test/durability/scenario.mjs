// One turn that uses all that the journal records, and the checks that must hold however it is interrupted.
// Each process appends what it did to a log beside the store, before it goes on, so a kill hides nothing.
import assert from 'node:assert/strict';
import { appendFileSync, readFileSync } from 'node:fs';
import { setImmediate } from 'node:timers/promises';
import { createAgent } from 'turnwright';
import { anthropic } from 'turnwright/anthropic';
import { sqliteStore } from 'turnwright/sqlite';

const call = (name, label) => ({ call: name, input: { label } });

const ROUNDS = [
  { blocks: [call('act', 'first'), call('put', 'repeatable'), { call: 'act', arguments: '["marked"]' }] },
  { blocks: [call('pay', 'approved'), call('dump', 'spilled')], usage: { inputTokens: 5000 } },
  { blocks: [call('act', 'after the compaction')] },
];

const lastRound = (messages) => Number([...JSON.stringify(messages).matchAll(/Round (\d+)\./g)].at(-1)?.[1] ?? 0);

/** The stand-in's script. It keeps no state: it goes on from the last round that the request holds. */
export function model({ body }) {
  const done = lastRound(body.messages);
  const { blocks, usage } = ROUNDS[done] ?? { blocks: [] };
  return { blocks: [{ thinking: 'Next.' }, `Round ${done + 1}.`, ...blocks], usage };
}

/**
 * Runs an agent until it has nothing left to do, and resolves to its turns' results. `how` is `start`, `resume`, `follow`,
 * or a message: `send`, `reject` or `takeOver`. `around(proceed, agent)` wraps each write, and `pause()` is how long a tool
 * or a post takes. With `line: false` the store is a plain one, on which every agent takes over.
 */
export async function play({ path, url, how, line = true, around = (proceed) => proceed(), pause = setImmediate }) {
  const log = (entry) => appendFileSync(`${path}.log`, `${JSON.stringify(entry)}\n`);
  const action = (more, returned = (label) => `did ${label}`) => ({
    description: 'Act.',
    input: { type: 'object', properties: { label: { type: 'string' } } },
    async run({ label }, { callId, key }) {
      log({ ran: label, callId, key });
      await pause();
      return returned(label);
    },
    ...more,
  });
  const store = sqliteStore(path);
  async function write(conversation, change) {
    await around(() => store.write(conversation, change), agent);
    for (const { fact } of change.journal ?? []) if (fact.type === 'input') log({ queued: fact.message });
  }
  const { line: _line, ...plain } = store;
  const agent = createAgent({
    model: anthropic({ model: 'claude-sonnet-5-5', apiKey: 'none', baseURL: url }),
    store: { ...(line ? store : plain), write },
    tools: {
      act: action(),
      put: action({ idempotent: true }),
      pay: action({ needsApproval: true }),
      dump: action({}, (label) => `did ${label}`.padEnd(300, '.')),
    },
    limits: { inlineCap: 200 },
    context: { strategy: async ({ messages }) => `Round ${lastRound(messages)}.`, budget: 4000 },
    resultGuard: true,
    speech: { channels: { resolve: (target) => target, publish: (_to, posted) => (log({ posted }), pause()) } },
    logger: { warn() {}, error() {} },
  });

  const turns = [];
  agent.on('turn', (turn) => {
    turns.push(turn.result);
    turn.on('approval', ({ callId }) => turn.approve(callId));
    turn.on('stored', ({ messages }) => log({ stored: messages }));
  });
  const from = { channel: 'general' };
  if (how === 'resume') await agent.resume();
  else if (how === 'follow') await approveEverything(await agent.active());
  else if (how !== 'start') {
    const text = `Message ${crypto.randomUUID()}.`;
    const turn = agent.send(text, { ...from, ifBusy: how === 'send' ? undefined : how });
    turn.on('end', ({ result }) => result.stopReason === 'busy' && log({ turnedAway: text }));
  } else {
    const turn = agent.send('Begin.', from);
    const off = turn.on('tool:started', () => (off(), turn.steer('A steer.'), agent.send('A queued message.', from)));
  }
  const results = [];
  for (await setImmediate(); turns.length > 0; await setImmediate()) results.push(await turns.shift());
  await agent.close();
  await store.close();
  return results;
}

async function approveEverything(active) {
  for await (const event of active ?? []) if (event.type === 'approval') await active.approve(event.callId);
}

const repeated = (items) => items.filter((item, index) => items.indexOf(item) !== index);

/** Throws unless the conversation at `path` is whole and agrees with its log. Returns the log and the history. */
export async function check(path, requests) {
  const store = sqliteStore(path, { readOnly: true });
  const [history, { journal }, audit] = await Promise.all([
    store.history('main'),
    store.peek('main'),
    store.audit('main'),
  ]);
  const log = readFileSync(`${path}.log`, { encoding: 'utf8', flag: 'a+' })
    .split('\n')
    .slice(0, -1)
    .map((line) => JSON.parse(line));
  const logged = (field) => log.flatMap((entry) => entry[field] ?? []);
  const blocks = (kind) => history.flatMap((message) => (message.kind === kind ? message.content : []));
  const words = (kind) => blocks(kind).flatMap(({ text }) => text ?? []);
  const results = new Map(blocks('results').map((result) => [result.toolUseId, result]));
  const runs = log.filter(({ ran }) => ran);

  assert.deepEqual(
    requests.flatMap(({ rejected }) => rejected ?? []),
    [],
    'a request was invalid',
  );
  assert.deepEqual(repeated(logged('ran').filter((label) => label !== 'repeatable')), [], 'a call ran twice');
  assert.ok(new Set(runs.filter(({ ran }) => ran === 'repeatable').map(({ key }) => key)).size <= 1, 'a key changed');
  for (const { ran, callId } of runs) {
    const told = results.get(callId)?.content ?? '';
    assert.ok(
      told.startsWith(`did ${ran}`) || told.includes('may have taken effect'),
      `"${ran}" ran, and history hides it`,
    );
  }
  for (const { toolUseId, isError, content } of results.values()) {
    assert.ok(isError || runs.some(({ callId }) => callId === toolUseId), 'history holds a result of no run');
    if (content.includes('read_result'))
      assert.equal((await store.attachment('main', `result:${toolUseId}`)).length, 300);
  }
  const rows = history.map((message) => JSON.stringify(message));
  for (const message of [...logged('stored'), ...logged('queued')]) {
    assert.ok(rows.includes(JSON.stringify(message)), `an acknowledged message was lost: ${JSON.stringify(message)}`);
  }
  const rounds = words('response');
  assert.deepEqual(
    rounds,
    rounds.map((_text, index) => `Round ${index + 1}.`),
    'a round was lost or stored twice',
  );
  assert.ok(history.length === 0 || rounds.length > ROUNDS.length, 'the turn was not finished');
  assert.deepEqual(repeated(words('input')), [], 'a message was stored twice');
  assert.ok(!logged('turnedAway').some((text) => words('input').includes(text)), 'a rejected message was stored');
  assert.deepEqual(repeated(logged('posted')), [], 'a post was repeated');
  assert.deepEqual(
    repeated(audit.map(({ verdict, position }) => `${verdict} ${position}`)),
    [],
    'a verdict was repeated',
  );
  assert.deepEqual(journal, [], 'the journal was left open');
  assert.deepEqual(await store.line.places('main'), [], 'a place in line was left');
  await store.close();
  return { history, ran: logged('ran') };
}
