import { parseArgs } from 'node:util';
import { anthropic } from '../models/anthropic/index.ts';
import type { Model } from '../models/model.ts';
import { openai } from '../models/openai/index.ts';
import { countFlag, DEFAULT_STORE } from './flags.ts';

const DEFAULT_MODEL = 'claude-sonnet-5-5';
/** Given no key at all, the provider would take the environment's. */
const NO_KEY = 'no-key-was-named';

export const USAGE = `Usage: turnwright chat [options]

Talks to a model in the terminal, or sends it each line of piped input. Ctrl-C stops a turn, and a second one exits.

  --provider NAME      anthropic (the default), or openai for any server that speaks Chat Completions
  --model NAME         For anthropic the default is ${DEFAULT_MODEL}
  --base-url URL       Another server. For openai it ends in /v1
  --key-env NAME       The environment variable that holds the key. The default is ANTHROPIC_API_KEY or
                       OPENAI_API_KEY, but with --base-url only a key that is named here is sent
  --max-tokens N       The most that one response may hold
  --system TEXT        The system prompt
  --tools FILE         A module whose default export is an object of tools by name. Repeatable
  --mcp FILE           A JSON file with an "mcpServers" object. Every call to them asks for approval. Repeatable
  --allow TOOL         Approve this tool's calls without asking. Repeatable
  --store FILE         The SQLite file for history. The default is ${DEFAULT_STORE}
  --conversation NAME  The default is main`;

const OPTIONS = {
  provider: { type: 'string' },
  model: { type: 'string' },
  'base-url': { type: 'string' },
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

export function modelFor(flags: Flags): Model {
  const { provider = 'anthropic', model, 'base-url': baseURL, 'key-env': named } = flags;
  if (provider !== 'anthropic' && provider !== 'openai') throw new Error('--provider: expected anthropic or openai');
  if (baseURL !== undefined && !flags.provider) throw new Error('--base-url needs --provider, anthropic or openai');
  const options = { baseURL, maxTokens: countFlag('--max-tokens', flags['max-tokens']) };
  // The usual keys are for the providers' own servers.
  const key = (usual: string): string | undefined => keyIn(named, baseURL === undefined ? usual : undefined);
  if (provider === 'anthropic')
    return anthropic({ ...options, model: model ?? DEFAULT_MODEL, apiKey: key('ANTHROPIC_API_KEY') ?? NO_KEY });
  if (model === undefined) throw new Error('--provider openai needs --model');
  return openai({ ...options, model, apiKey: key('OPENAI_API_KEY') });
}

function keyIn(named: string | undefined, usual: string | undefined): string | undefined {
  const variable = named ?? usual;
  if (variable === undefined) return undefined;
  const key = process.env[variable]?.trim();
  if (key) return key;
  // What was named isn't quoted, in case it is the key itself.
  throw new Error(`there is no key: set ${named === undefined ? usual : 'the variable that --key-env names'}`);
}
