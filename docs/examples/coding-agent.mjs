// A coding agent that reads one folder freely, and asks before it changes anything. Its tools come from the reference
// MCP filesystem server. To try it on a temporary folder with a scripted model: node docs/examples/coding-agent.mjs
import { mkdtempSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { createAgent, tool } from 'turnwright';
import { anthropic } from 'turnwright/anthropic';
import { connectMcp } from 'turnwright/mcp';
import { startStandIn } from 'turnwright/testing';
import { z } from 'zod';

const SERVER = createRequire(import.meta.url).resolve('@modelcontextprotocol/server-filesystem/dist/index.js');

/** Control characters from the model could redraw the question that you are about to answer. */
const printable = (text) => text.replace(/[^\P{C}\n\t]/gu, (each) => `\\u{${each.codePointAt(0).toString(16)}}`);

/** Does one task in `folder`. `ask(question)` resolves to a person's answer, and `print(line)` shows them a line. */
export async function doTask(task, { model, folder, ask, print, signal }) {
  const mcp = await connectMcp(
    { files: { command: process.execPath, args: [SERVER, folder] } },
    { needsApproval: false },
  );
  const pick = (wanted) => Object.fromEntries(Object.entries(mcp.tools).filter(([name]) => wanted(name)));
  const reads = (name) => /^files__(read|list|search)_/.test(name);
  const system = `You work on the code in ${folder}.`;

  // The sub-agent reads as much as it likes, and only its answer enters this agent's context.
  const explorer = createAgent({ model, system, tools: pick(reads) });
  const explore = explorer.asTool({ description: 'Have a question about the code answered.' });
  // Each request offers only the file tools that a search has found.
  const found = new Set();
  const find_tools = tool({
    description: 'Find file tools by a word of their name, such as "write". You can then call them.',
    input: z.object({ word: z.string() }),
    run: ({ word }) => Object.keys(mcp.tools).filter((name) => name.includes(word) && found.add(name)),
  });
  const hooks = {
    beforeRequest: () => ({ tools: [{ explore, find_tools }, pick((name) => found.has(name))] }),
    beforeCall: ({ name }) => (name.startsWith('files__') && !reads(name) ? 'ask' : 'allow'),
  };

  const agent = createAgent({ model, system, hooks });
  const turn = agent.send(task, { signal });
  turn.on('speech', ({ text }) => print(printable(text)));
  turn.on('tool:completed', ({ name }) => print(`  ${name}: done`));
  turn.on('tool:failed', ({ name, refused }) => print(printable(`  ${name}: ${refused ? 'refused' : 'failed'}`)));

  // Several calls can wait at once, and a person answers one question at a time.
  let asking = Promise.resolve();
  turn.on('approval', ({ callId, name, input }) => {
    asking = asking.then(async () => {
      if (!turn.approvals().some((call) => call.callId === callId)) return; // the turn was stopped meanwhile
      const answer = await ask(printable(`Allow ${name} ${JSON.stringify(input, null, 2)}? [y/N] `)).catch(() => 'n');
      if (answer === 'y') turn.approve(callId);
      else turn.deny(callId, 'The user said no.');
    });
  });

  const result = await turn.result;
  await agent.close();
  await mcp.close();
  return result;
}

if (process.argv[1] === import.meta.filename) {
  const folder = mkdtempSync(join(tmpdir(), 'coding-agent-'));
  const api = await startStandIn();
  api.play(
    { blocks: ['Let me look.', { call: 'explore', input: { task: 'Is there a README?' } }] },
    { blocks: [{ call: 'files__list_directory', input: { path: folder } }] },
    { blocks: ['There is none.'] },
    { blocks: [{ call: 'find_tools', input: { word: 'write' } }] },
    { blocks: [{ call: 'files__write_file', input: { path: join(folder, 'README.md'), content: '# Hello\n' } }] },
  );
  // For a real model, leave out apiKey and baseURL, and set ANTHROPIC_API_KEY.
  const model = anthropic({ model: 'claude-sonnet-5-5', apiKey: 'none', baseURL: api.url });

  const lines = createInterface({ input: process.stdin })[Symbol.asyncIterator]();
  const ask = async (question) => {
    process.stdout.write(question);
    return (await lines.next()).value;
  };
  const stop = new AbortController();
  process.once('SIGINT', () => stop.abort());

  const { stopReason, error } = await doTask('Add a README.', {
    model,
    folder,
    ask,
    print: console.log,
    signal: stop.signal,
  });
  console.log(error ?? `Ended with ${stopReason}. The files are in ${folder}.`);
  process.stdin.destroy();
  await api.close();
}
