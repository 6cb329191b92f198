import { deepStrictEqual } from 'node:assert';
import { createAgent, memoryStore } from 'turnwright';
import { stateName } from 'turnwright/machines';
import { createStepper, promises, scriptedModel } from 'turnwright/testing';
import { inputsOf } from '../harness.ts';
import { call, channels, tools } from '../testing/agents.ts';
import { Oracle } from './oracle.ts';
import { withOutages } from './outages.ts';

/** Long enough for every retry of one write, and shorter than any other wait. */
const RETRIES_MS = 400;

/** Plays a path through a real agent, and throws if it ever differs from the oracle. `onAgent` hears of each new agent. */
export async function play({ world, steps }, onAgent) {
  let agent, turns, states;
  let sent = 0;
  let rival;
  onAgent((made) => {
    if (made.name === 'rival') return;
    [agent, turns, states] = [made, [], ['resting.idle']];
    agent.on('turn', (turn) => turns.push(turn));
    agent.on('queue', ({ value }) => states.at(-1) === stateName(value) || states.push(stateName(value)));
  });
  const store = withOutages(memoryStore());
  const stepper = createStepper({ tools, speech: { channels, ...world.speech } }, { store });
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
    crash: () => stepper.crash(),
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
      rival = createAgent({ name: 'rival', model: scriptedModel(), store });
      await rival.send('rival').result;
      await stepper.advance(RETRIES_MS);
    },
    async loseAck() {
      await stepper.steer('steer');
      await send();
      await stepper.failWrite({ at: 'boundary.committing', landed: true });
      await respond(call('no_such_tool'));
      await stepper.advance(RETRIES_MS);
    },
  };

  const oracle = new Oracle(world.speech);
  for (const [index, [name, onResult]] of steps.entries()) {
    await host[name](onResult);
    oracle[name](onResult);
    if (index < world.before.length) continue;
    const ends = turns.map((turn) => turn.getSnapshot().output?.stopReason ?? 'running');
    deepStrictEqual({ turns: ends, inputs: inputsOf(await stepper.history()), doing: states.at(-1) }, oracle.seen);
  }
  const passedThrough = [...states];
  // The promises are checked against the stepper's trace, which lacks what a rival did.
  if (!rival) await stepper.verify(promises);
  return passedThrough;
}
