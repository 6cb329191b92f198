import { createAgent, tool } from 'turnwright';
import { recordTrace } from 'turnwright/inspect';
import { scriptedModel } from 'turnwright/testing';

const CALL = { blocks: ['Working on it.', { call: 'work', input: {} }] };
const work = tool({ description: 'Work.', run: () => 'Worked.' });

/** Three shapes of a trace with at least `steps` of the machine's events, each played through the real engine. */
export const SHAPES = {
  async 'many turns'(steps, agentWith) {
    const agent = agentWith(
      scriptedModel([], { otherwise: ({ messages }) => (messages.length > 1 ? { blocks: ['Done.'] } : CALL) }),
    );
    for (let turn = 0; turn < steps / 11; turn++) await agent.run(`Turn ${turn}`);
  },
  async 'one turn of many rounds'(steps, agentWith) {
    // The stand-in would check the whole history at every request, so this model is a bare one.
    const respond = async (sink) => {
      sink.open({ type: 'tool_use', id: '', name: 'work', arguments: '{}', whole: true });
      return { stop: 'clean', providerStop: 'tool_use' };
    };
    const model = { ...scriptedModel(), open: () => ({ respond, extend: () => true, close() {} }) };
    await agentWith(model, { limits: { rounds: Math.ceil(steps / 6) } }).run('Keep going');
  },
  async 'one round of many calls'(steps, agentWith) {
    const run = async (_input, { callTool }) => {
      for (let call = 0; call < steps / 3; call++) await callTool('work');
    };
    const model = scriptedModel([{ blocks: [{ call: 'script', input: {} }] }]);
    await agentWith(model, { tools: { work, script: tool({ description: 'Script.', run }) } }).run('Run the script');
  },
};

export function play(shape, steps, recorder) {
  return SHAPES[shape](steps, (model, options) => {
    const agent = createAgent({ model, tools: { work }, ...options });
    recorder?.watch(agent);
    return agent;
  });
}

export async function writeTrace(path, shape, steps) {
  const recorder = recordTrace([], path);
  await play(shape, steps, recorder);
  await recorder.close();
}
