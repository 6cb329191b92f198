import { fstatSync } from 'node:fs';
import { createAgent } from '../agent/agent.ts';
import { summarize } from '../conversation/strategies.ts';
import type { Mcp } from '../mcp/index.ts';
import { label } from '../messages/quote.ts';
import { sqliteStore } from '../stores/sqlite/index.ts';
import { readFlags, USAGE } from './chat-flags.ts';
import type { Flags } from './chat-flags.ts';
import { modelFor } from './chat-model.ts';
import { Screen } from './chat-screen.ts';
import { Session } from './chat-session.ts';
import { loadMcp, loadTools, systemPrompt } from './chat-tools.ts';

export async function run(args: string[]): Promise<void> {
  const flags = readFlags(args);
  if (flags.help) return console.log(USAGE);
  try {
    process.exitCode = await chat(flags);
  } finally {
    // A tool that ignores its signal, or a module's own timer, would keep the process alive.
    setImmediate(() => process.stdout.write('', () => process.stderr.write('', () => process.exit())));
  }
}

async function chat(flags: Flags): Promise<number> {
  const { conversation, allow } = flags;
  const screen = new Screen();
  const model = await modelFor(flags);
  const tools = await Promise.all(flags.tools.map(loadTools));
  const connected: Mcp[] = [];
  try {
    for (const file of flags.mcp) {
      const mcp = await loadMcp(file);
      connected.push(mcp);
      tools.push(mcp.tools);
      for (const { name, reason } of mcp.skipped) screen.warn(`${name} is left out: ${reason}`);
    }
    const unknown = allow.find((name) => !tools.some((set) => Object.hasOwn(set, name)));
    if (unknown !== undefined) throw new Error(`--allow: there is no tool named ${label(unknown)}`);

    const store = sqliteStore(flags.store);
    try {
      const logger = { warn: screen.warn, error: screen.warn };
      const context = { strategy: summarize() };
      const system = systemPrompt(flags.system, connected);
      const agent = createAgent({ model, system, tools, store, conversation, context, logger });
      const { length, journal } = await store.peek(conversation);
      screen.note(`${model.id} · conversation ${label(conversation)} in ${flags.store} · ${length} earlier message(s)`);
      // Nobody waits on a file, so it can have just the words that stand.
      const live = !fstatSync(process.stdout.fd).isFile();
      const code = await new Session(agent, screen, { allowed: allow, live }).run({ unfinished: journal.length > 0 });
      return code || Number(screen.spoiled);
    } finally {
      await store.close();
    }
  } finally {
    await Promise.all(connected.map((mcp) => mcp.close()));
  }
}
