// A resident agent in two channels. Its model is scripted, so it needs no key: node docs/examples/resident.mjs
import { createAgent, skipReply, tool } from 'turnwright';
import { anthropic } from 'turnwright/anthropic';
import { startStandIn } from 'turnwright/testing';

const api = await startStandIn();
api.play(
  { blocks: ['Let me check.', { call: 'build_status' }] },
  {
    blocks: [
      { thinking: 'Bo broke it again, I bet.' },
      'It is red. I have told the developers.\n>>>#dev The build fails in parser.test.ts.',
    ],
  },
  { blocks: ['That was not meant for me.', { call: 'skip_reply' }] },
);

const channels = new Map([
  ['#general', 'general'],
  ['#dev', 'dev'],
]);

const agent = createAgent({
  name: 'resident',
  // For a real model, leave out apiKey and baseURL, and set ANTHROPIC_API_KEY.
  model: anthropic({ model: 'claude-sonnet-5-5', apiKey: 'none', baseURL: api.url }),
  system: 'You live in #general and #dev. Your words go where you were spoken to, or after >>>#channel, there.',
  tools: {
    build_status: tool({ description: 'How the last build went.', run: () => 'red: parser.test.ts' }),
    skip_reply: skipReply(),
  },
  speech: {
    routing: 'hybrid',
    channels: {
      resolve: (target) => channels.get(target),
      publish: (channel, text) => console.log(`#${channel} <resident> ${text}`),
    },
  },
});

agent.on('turn', (turn) => turn.on('thought', ({ disposition, text }) => console.log(`    (${disposition}) ${text}`)));

for (const [channel, participant, text] of [
  ['general', 'Ada', 'Is the build green?'],
  ['dev', 'Bo', 'Ada, I am on it.'],
]) {
  console.log(`#${channel} <${participant}> ${text}`);
  await agent.send(text, { channel, participant }).result;
}

await agent.close();
await api.close();
