// A coding agent that reads one folder freely, and asks before it changes anything. Its tools come from the reference
// MCP filesystem server. To try it on a temporary folder with a scripted model: node docs/examples/coding-agent.mjs
import { mkdtempSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { createAgent } from 'turnwright';
import { anthropic } from 'turnwright/anthropic';
import { connectMcp } from 'turnwright/mcp';
import { startStandIn } from 'turnwright/testing';

const SERVER = createRequire(import.meta.url).resolve('@modelcontextprotocol/server-filesystem/dist/index.js');

/** Control characters from the model could redraw the question that you are about to answer. */
const printable = (text) => text.replace(/[^\P{C}\n\t]/gu, (each) => `\\u{${each.codePointAt(0).toString(16)}}`);

/** Does one task in `folder`. `ask(question)` resolves to a person's answer, and `print(line)` shows them a line. */
export async function doTask(task, { model, folder, ask, print, signal }) {
  const mcp = await connectMcp(
    { files: { command: process.execPath, args: [SERVER, folder] } },
    { needsApproval: ({ hints }) => !hints.readOnlyHint }, // this server is trusted to say which tools only read
  );
  const agent = createAgent({ model, tools: mcp.tools, system: `You work on the code in ${folder}.` });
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
    { blocks: ['Let me look.', { call: 'files__list_directory', input: { path: folder } }] },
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
