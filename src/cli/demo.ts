import { parseArgs } from 'node:util';
import { z } from 'zod';
import { stateName } from '../../machines/state-name.ts';
import { createAgent } from '../agent/agent.ts';
import type { Agent } from '../agent/agent.ts';
import type { Turn } from '../agent/turn.ts';
import { startViewer } from '../inspect/viewer.ts';
import { anthropic } from '../models/anthropic/index.ts';
import { startStandIn } from '../testing/stand-in/server.ts';
import type { StandIn, StandInRequest } from '../testing/stand-in/server.ts';
import { tool } from '../tools/tool.ts';
import { SCENES } from './demo-scenes.ts';
import type { Scene } from './demo-scenes.ts';
import { announce, viewerFlags } from './inspect.ts';
import { paint, printable } from './terminal.ts';

const USAGE = `Usage: turnwright demo [--inspect] [--port <number>]

Runs four turns through the real engine and Anthropic provider, against a scripted stand-in on loopback.

  --inspect        Then serve them in the viewer, until Ctrl+C
  --port <number>  The viewer's port on 127.0.0.1 (default: any that is free)`;

const move = tool({
  description: 'Move the robot.',
  input: z.object({ direction: z.enum(['north', 'east', 'south', 'west']), steps: z.number() }),
  run: ({ direction, steps }) => `moved ${steps} ${direction}`,
});

export async function run(args: string[]): Promise<void> {
  const { values } = parseArgs({
    args,
    options: { help: { type: 'boolean', short: 'h' }, inspect: { type: 'boolean' }, port: { type: 'string' } },
  });
  if (values.help) return console.log(USAGE);
  if (values.port !== undefined && !values.inspect) throw new Error('--port needs --inspect');
  const viewer = values.inspect ? await startViewer([], viewerFlags(values)) : undefined;
  console.log('The model is scripted: a stand-in API on loopback plays its part. The engine and provider are real.');
  const api = await startStandIn();
  try {
    for (const [index, scene] of SCENES.entries()) {
      console.log(`\n${paint('bold', `${index + 1}. ${scene.title}`)}`);
      const agent = agentFor(scene, api);
      viewer?.watch(agent);
      await play(scene, agent, api);
    }
  } catch (error) {
    await viewer?.close();
    throw error;
  } finally {
    await api.close();
  }
  if (viewer) announce(viewer);
  else console.log(`\nTo step through these turns in a browser: ${paint('bold', 'turnwright demo --inspect')}`);
}

function agentFor({ name }: Scene, api: StandIn): Agent {
  const log = (line: string): void => show('log', line);
  const model = anthropic({ model: 'scripted', apiKey: 'none', baseURL: api.url });
  return createAgent({ name, model, tools: { move }, logger: { warn: log, error: log } });
}

async function play(scene: Scene, agent: Agent, api: StandIn): Promise<void> {
  const firstRequest = api.requests.length;
  api.play(...scene.responses);
  show('host', JSON.stringify(scene.input));
  const turn = agent.send(scene.input);
  narrate(turn);
  scene.host?.(turn);
  const { status, stopReason, error } = await turn.result;
  if (error) throw error;
  show('result', `${status} (${stopReason})`);

  // What the agent reads is taken from the wire, so a turn that made one request is followed by another.
  if (api.requests.length === firstRequest + 1) await agent.send('What happened?').result;
  console.log(`   ${paint('bold', 'The agent reads next:')}`);
  for (const line of newUserText(api.requests[firstRequest + 1]))
    console.log(`     ${paint('yellow', printable(line))}`);
}

function narrate(turn: Turn): void {
  let last = '';
  turn.subscribe(({ value }) => {
    const state = stateName(value);
    if (state !== last) console.log(`   ${paint('cyan', `→ ${(last = state)}`)}`);
  });
  turn.on('speech', ({ text }) => show('agent', JSON.stringify(text)));
  turn.on('tool:started', ({ name, input }) => show('ran', `${name} ${JSON.stringify(input)}`));
  turn.on('tool:failed', ({ name }) => show('refused', name));
}

function show(label: string, text: string): void {
  console.log(`       ${paint('dim', label.padEnd(8))}${printable(text)}`);
}

/** The lines that a request holds after its opening message and the model's own. */
function newUserText(request: StandInRequest | undefined): string[] {
  const messages = (request?.body.messages ?? []) as { role: string; content: { text?: string; content?: string }[] }[];
  const blocks = messages.slice(1).flatMap(({ role, content }) => (role === 'user' ? content : []));
  return blocks.flatMap(({ text, content }) => (text ?? content ?? '').split('\n'));
}
