#!/usr/bin/env node
import { createRequire } from 'node:module';
import { messageOf } from '../messages/quote.ts';
import { printable, whenOutputIsLost } from './terminal.ts';

interface Command {
  summary: string;
  /** Each is loaded only when asked for. Its `run` handles its own `--help`. */
  load(): Promise<{ run(args: string[]): Promise<void> }>;
}

const COMMANDS = new Map<string, Command>([
  ['demo', { summary: 'Watch four turns go through the machine. Needs no key.', load: () => import('./demo.ts') }],
  ['inspect', { summary: 'Open a trace file in the viewer, and follow it.', load: () => import('./inspect.ts') }],
  ['chat', { summary: 'Talk to a model, with tools, approvals and history.', load: () => import('./chat.ts') }],
  [
    'history',
    { summary: "List, print, export, import or delete a store's conversations.", load: () => import('./history.ts') },
  ],
]);

const USAGE = `Usage: turnwright <command> [options]

${[...COMMANDS].map(([name, { summary }]) => `  ${name.padEnd(9)}${summary}`).join('\n')}

turnwright <command> --help lists a command's options.`;

async function main([name = '--help', ...args]: string[]): Promise<void> {
  if (name === '--help' || name === '-h' || name === 'help') return console.log(USAGE);
  if (name === '--version') return console.log(createRequire(import.meta.url)('turnwright/package.json').version);
  const command = COMMANDS.get(name);
  if (!command) throw new Error(`there is no command ${JSON.stringify(name)}\n\n${USAGE}`);
  await (await command.load()).run(args);
}

whenOutputIsLost(({ code }) => process.exit(code === 'EPIPE' ? 0 : 1));

try {
  await main(process.argv.slice(2));
} catch (error) {
  console.error(`turnwright: ${printable(messageOf(error))}`);
  process.exitCode = 1;
}
