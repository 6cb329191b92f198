import { parseArgs } from 'node:util';
import { DEFAULT_STORE } from './flags.ts';

export const DEFAULT_MODEL = 'claude-sonnet-5-5';

export const USAGE = `Usage: turnwright chat [options]

Talks to a model in the terminal, or sends it each line of piped input. Ctrl-C stops a turn, and a second one exits.

  --provider NAME      anthropic, or openai for OpenAI and the servers that imitate it. The default is anthropic
  --model NAME         The default is ${DEFAULT_MODEL} for anthropic, and otherwise a local server's only model
  --base-url URL       Another server. One that ends in /v1 is taken for openai, as in http://127.0.0.1:11434/v1
  --api NAME           For openai: responses, the default for OpenAI's own server, or chat, the default for others
  --key-env NAME       The environment variable that holds the key. The default is ANTHROPIC_API_KEY or
                       OPENAI_API_KEY, but with --base-url only a key that is named here is sent
  --max-tokens N       The most that one response may hold
  --system TEXT        The system prompt
  --tools FILE         A module whose default export is an object of tools by name. Repeatable
  --mcp FILE           An editor's file of MCP servers, such as .vscode/mcp.json. Their instructions join the
                       system prompt, and every call to them asks for approval. Repeatable
  --allow TOOL         Approve this tool's calls without asking. Repeatable
  --store FILE         The SQLite file for history. The default is ${DEFAULT_STORE}
  --conversation NAME  The default is main`;

const OPTIONS = {
  provider: { type: 'string' },
  model: { type: 'string' },
  'base-url': { type: 'string' },
  api: { type: 'string' },
  'key-env': { type: 'string' },
  'max-tokens': { type: 'string' },
  system: { type: 'string' },
  tools: { type: 'string', multiple: true, default: [] as string[] },
  mcp: { type: 'string', multiple: true, default: [] as string[] },
  allow: { type: 'string', multiple: true, default: [] as string[] },
  store: { type: 'string', default: DEFAULT_STORE },
  conversation: { type: 'string', default: 'main' },
  help: { type: 'boolean', short: 'h' },
} as const;

export type Flags = ReturnType<typeof parseArgs<{ options: typeof OPTIONS }>>['values'];

export function readFlags(args: string[]): Flags {
  return parseArgs({ args, options: OPTIONS }).values;
}
