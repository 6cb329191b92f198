// Sends one message from a process of its own, says when its tool runs or it waits in line, and stays until it is killed.
import { createAgent } from 'turnwright';
import { scriptedModel } from 'turnwright/testing';

const { kind, args, text } = JSON.parse(process.argv[2]);
const store = (await import(`turnwright/${kind}`))[`${kind}Store`](...args);
const stay = () => (process.send('there'), new Promise(() => {}));
const agent = createAgent({
  model: scriptedModel([{ blocks: ['Working.', { call: 'slow', id: 'slow_1' }] }]),
  store,
  tools: { slow: { description: 'Act.', input: { type: 'object' }, run: stay } },
});
agent.on('queue', (snapshot) => snapshot.matches('waiting_in_line') && stay());
agent.send(text);
process.on('disconnect', () => process.exit());
