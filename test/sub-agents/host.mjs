// One life of a host whose child deploys and then pays. It kills itself after its nth write, or parks at the approval.
import { appendFileSync } from 'node:fs';
import { createAgent, tool } from 'turnwright';
import { sqliteStore } from 'turnwright/sqlite';
import { scriptedModel } from 'turnwright/testing';

const [path, order, killAfter] = process.argv.slice(2);
const real = sqliteStore(path, { synchronous: 'normal' });
let writes = 0;
const write = (...args) =>
  real.write(...args).then(() => ++writes === Number(killAfter) && process.kill(process.pid, 'SIGKILL'));

/** Its next response follows from the history, so it is the same in every process. */
const playing = (...blocks) =>
  scriptedModel([], {
    otherwise: ({ messages }) => ({ blocks: [blocks[messages.filter(({ kind }) => kind === 'response').length]] }),
  });
const effect = (name, more) =>
  tool({ description: name, run: () => appendFileSync(`${path}.log`, `${name}\n`), ...more });

const child = createAgent({
  model: playing({ call: 'deploy', input: {} }, { call: 'pay', input: {} }, 'Paid.'),
  tools: { deploy: effect('deploy'), pay: effect('pay', { needsApproval: true }) },
});
const agent = createAgent({
  model: playing({ call: 'child', input: { task: 'Ship it.' } }, 'Shipped.'),
  tools: { child: child.asTool({ description: 'Ship.' }) },
  store: { ...real, write },
});
agent.on('turn', (turn) => {
  turn.on('approval', ({ callId }) => order === 'approve' && turn.approve(callId));
  turn.on('waiting', () => order !== 'approve' && agent.close());
});
const turn = order === 'send' ? agent.send('Go.') : await agent.resume();
console.log(JSON.stringify((await turn?.result) ?? {}));
await real.close();
