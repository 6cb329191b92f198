// Writes docs/inspector.png from scripted turns: npm run build && node test/browser/screenshot.mjs
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { createAgent, skipReply, tool } from 'turnwright';
import { startViewer } from 'turnwright/inspect';
import { scriptedModel } from 'turnwright/testing';
import { z } from 'zod';
import { drawn, launch } from './chromium.mjs';

const input = z.object({ direction: z.enum(['north', 'east', 'south', 'west']), steps: z.number() });
const tools = {
  move: tool({ description: 'Move.', input, run: ({ direction, steps }) => sleep(40, `Moved ${steps} ${direction}.`) }),
  scan: tool({
    description: 'Look around.',
    run: () => sleep(25, 'A crater to the north. The dock is 12 steps east.'),
  }),
  drill: tool({
    description: 'Drill.',
    input: z.object({ depthCm: z.number() }),
    needsApproval: true,
    run: () => 'Done.',
  }),
  skip_reply: skipReply(),
};
const move = (direction, steps) => ({ call: 'move', input: { direction, steps } });
const scan = { call: 'scan', input: {} };
const model = scriptedModel();
const agent = createAgent({
  name: 'rover',
  model,
  tools,
  retry: { baseMs: 80 },
  logger: { warn() {}, error() {} },
  speech: { channels: { resolve: (target) => target, publish() {} } },
});
const viewer = await startViewer(agent);

async function play(text, scripts, host = () => {}) {
  model.play(...scripts);
  const turn = agent.send(text, { channel: '#ops' });
  host(turn);
  await turn.result;
}

await play('Go east.', [{ blocks: ['Heading east.', move('east', 3)] }, { blocks: ['I am three steps east.'] }]);
await play('Survey the crater rim.', [
  {
    blocks: ['Two legs.', move('north', 40), { call: 'move', arguments: '{"direction":"west","steps":1' }],
    stop: 'max_tokens',
  },
]);
await play('What do you see?', [{ status: 529 }, { blocks: [scan] }, { blocks: ['A crater, to the north.'] }]);
await play('Take a core sample.', [{ blocks: ['Drilling.', { call: 'drill', input: { depthCm: 90 } }] }], (turn) =>
  turn.on('approval', ({ callId }) => turn.deny(callId, 'Too deep.')),
);
await play(
  'Find the dock and go there.',
  [
    { blocks: ['Looking around.', scan] },
    { blocks: ['The dock is to the east. On my way.', move('east', 12), move('up', 1)] },
  ],
  (turn) => turn.subscribe((now) => now.matches({ boundary: 'ready' }) && now.context.attempt === 2 && turn.stop()),
);
await play('Thanks, that is all.', [{ blocks: ['Nothing to add.', { call: 'skip_reply', input: {} }] }]);

const browser = await launch();
const page = await browser.newPage({ viewport: { width: 1440, height: 1050 } });
await page.goto(viewer.url);
await page.getByText('stoppedAtReady fired').waitFor();
await drawn(page);
await page.screenshot({
  path: fileURLToPath(new URL('../../docs/inspector.png', import.meta.url)),
  animations: 'disabled',
});
await browser.close();
await viewer.close();
