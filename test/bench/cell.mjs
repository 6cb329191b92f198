// One loop on one workload. It runs the workload whenever it is asked, and fails unless all of the work was done.
//
// A loop's module exports `connect({ script, url, run, way })`, which gives a function that opens a conversation.
// A conversation is a function `(text, onText)` that takes one turn, and throws if that turn fails.
// The opening function may have a `check`, which is called after each run, is not timed, and throws if work is missing.
import { timed } from './measure.mjs';
import { scriptOf } from './script.mjs';

const { module, way, workload, url, cold } = JSON.parse(process.argv[2]);
const script = scriptOf(workload);
const done = { characters: 0, calls: 0 };
let open;
let continued;

function onText(text) {
  done.characters += text.length;
}

async function run({ path, limit }) {
  if (path === script.input.path && limit === script.input.limit) done.calls++;
  return script.result;
}

async function connect() {
  open = await (await import(module)).connect({ script, url, run, way });
}

function conversation() {
  const take = open();
  let taken = 0;
  return async (turns) => {
    for (let turn = 0; turn < turns; turn++) await take(script.message(taken++), onText);
  };
}

async function work() {
  for (let batch = 0; batch < script.batches; batch++) {
    await Promise.all(Array.from({ length: script.atOnce }, () => (continued ?? conversation())(script.turns)));
  }
}

async function sample(job) {
  done.characters = done.calls = 0;
  const times = await timed(job);
  const turns = script.batches * script.atOnce * script.turns;
  const characters = turns * (script.rounds + 1) * script.words.join('').length;
  const calls = turns * script.rounds * script.calls;
  if (done.characters !== characters || done.calls !== calls) {
    throw new Error(`Heard ${done.characters} of ${characters} characters, and ran ${done.calls} of ${calls} calls`);
  }
  const peakMb = process.resourceUsage().maxRSS / 1024;
  await open.check?.();
  process.send({ ...times, peakMb });
}

process.on('disconnect', () => process.exit());
if (cold) await sample(() => connect().then(work));
else {
  await connect();
  if (script.history) await (continued = conversation())(script.history);
  process.on('message', () => void sample(work));
  process.send('ready');
}
