import { deepStrictEqual } from 'node:assert';
import { createAgent, memoryStore } from 'turnwright';
import { stateName } from 'turnwright/machines';
import { createStepper, promises, scriptedModel } from 'turnwright/testing';
import { withoutLine } from '../durability/setup.ts';
import { inputsOf } from '../harness.ts';
import { call, channels, tools } from '../testing/agents.ts';
import { Oracle } from './oracle.ts';
import { withOutages } from './outages.ts';

/** Long enough for every retry of one write, and shorter than any other wait. */
const RETRIES_MS = 400;

/** Plays a path through a real agent, and throws if it ever differs from the oracle, or from what the path `expects`. */
export async function play({ world, steps, expects }) {
  let agent, turns, states;
  let sent = 0;
  let rival;
  const store = withOutages(memoryStore());
  const stepper = createStepper({ tools, speech: { channels, ...world.speech } }, { store });
  const watchAgent = () => {
    if (agent === stepper.agent) return;
    [agent, turns, states] = [stepper.agent, [], ['resting.idle']];
    agent.on('turn', (turn) => turns.push(turn));
    agent.on('queue', ({ value }) => states.at(-1) === stateName(value) || states.push(stateName(value)));
  };
  const rest = () => stepper.advance(0);
  /** For what a host does without a step of the stepper's. */
  const doing = (act) => async () => {
    await act();
    await rest();
  };
  const sendNow = (ifBusy?) => agent.send(`message ${++sent}`, { ifBusy });
  const respond = (...blocks) => stepper.respond({ blocks });
  const send = () => stepper.send(`message ${++sent}`);
  const stop = (turn) => (turn.stop(), stepper.advance(0));
  const answer = (words) => async (onResult) => {
    const { result, stop } = stepper.turn;
    if (onResult) void result.then(() => (onResult === 'stop' ? stop() : agent.close()));
    await respond(words);
    if (onResult === 'close') await stepper.close();
  };
  const inOutage = async (act) => {
    store.down = true;
    await act();
    await stepper.advance(RETRIES_MS);
    store.down = false;
  };
  const host = {
    send,
    sendAndStop: () => send().then(() => stepper.stopQueued()),
    sendInOutage: () => inOutage(send),
    crash: () => stepper.crash().then(() => stepper.restart()),
    resume: () => stepper.resume(),
    answer: answer('>>#general Words.'),
    answerUnaddressed: answer('Words.'),
    skipAndWake: () => respond(call('skip_reply', { wake_in_seconds: 60 })).then(() => stepper.settle('skip_reply')),
    sleep: () => stepper.advance(60_000),
    stop: () => stop(stepper.turn),
    stopFirst: () => stop(turns[0]),
    stopInOutage: () => inOutage(() => stepper.stop()),
    mend: () => stepper.advance(),
    close: () => stepper.close(),
    park: () => respond(call('pay')).then(() => stepper.close()),
    takeOver: () => stepper.takeOver().then(() => respond('Words.')),
    async handOver() {
      await send();
      await stepper.failWrite();
      await respond('Words.');
      rival = createAgent({ name: 'rival', model: scriptedModel(), store: withoutLine(store) });
      await rival.send('rival').result;
      await stepper.advance(RETRIES_MS);
    },
    occupy: doing(() => store.line.join('main', 'rival')),
    vacate: doing(() => store.line.leave('main', 'rival')),
    evict: doing(async () => store.line.leave('main', (await store.line.places('main'))[1])),
    reject: doing(() => sendNow('reject')),
    displace: doing(() => sendNow('takeOver')),
    sendAndDisplace: doing(() => [sendNow(), sendNow('takeOver')]),
    sendAndClose: doing(() => [sendNow(), agent.close()]),
    sendAndPark: doing(() => [sendNow(), agent.close({ park: true })]),
    resumeAndClose: doing(() => [agent.resume(), agent.close()]),
    resumeAndSend: doing(() => [agent.resume(), sendNow()]),
    compactAndSend: doing(() => [agent.compact(), sendNow()]),
    import: doing(() => void agent.import([{ kind: 'input', content: [{ type: 'text', text: 'imported' }] }])),
    rivalAnswers: doing(() => createAgent({ model: scriptedModel(), store }).send('rival').result),
    stopAtItsEnd: () => void stepper.turn.on('end', stepper.turn.stop),
    async loseAck() {
      await stepper.steer('steer');
      await send();
      await stepper.failWrite({ at: 'boundary.committing', landed: true });
      await respond(call('no_such_tool'));
      await stepper.advance(RETRIES_MS);
    },
  };

  const seen = async () => ({
    turns: turns.map((turn) => turn.getSnapshot().output?.stopReason ?? 'running'),
    inputs: inputsOf(await stepper.history()),
    doing: states.at(-1),
  });
  const oracle = new Oracle(world.speech);
  watchAgent();
  for (const [index, [name, onResult]] of steps.entries()) {
    watchAgent();
    await host[name](onResult);
    if (expects) continue;
    oracle[name](onResult);
    if (index >= world.before.length) deepStrictEqual(await seen(), oracle.seen);
  }
  if (sent === 0) deepStrictEqual(await store.conversations(), [], 'looking took the conversation');
  const passedThrough = [...states];
  if (expects) {
    const facts = (await store.peek('main')).journal.map(({ scope, fact }) => [scope, fact.mode ?? fact.type]);
    const journal = [...new Map(facts).values()];
    deepStrictEqual({ ...(await seen()), journal }, expects);
  }
  // The promises are checked against the stepper's trace, which lacks what a rival did.
  else if (!rival) await stepper.verify(promises);
  return passedThrough;
}
