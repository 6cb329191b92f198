import { z } from 'zod';
import { label, messageOf } from '../messages/quote.ts';
import { anthropic } from '../models/anthropic/index.ts';
import type { Model } from '../models/model.ts';
import { openai } from '../models/openai/index.ts';
import { DEFAULT_MODEL } from './chat-flags.ts';
import type { Flags } from './chat-flags.ts';
import { countFlag } from './flags.ts';

/** Given no key at all, the provider would take the environment's. */
const NO_KEY = 'no-key-was-named';
const LIST_TIMEOUT_MS = 10_000;
const MODELS_SHOWN = 10;

const modelList = z.object({ data: z.array(z.object({ id: z.string() })).nullable() });

export async function modelFor(flags: Flags): Promise<Model> {
  const { model, api, 'base-url': baseURL, 'key-env': named } = flags;
  const options = { baseURL, maxTokens: countFlag('--max-tokens', flags['max-tokens']) };
  // The usual keys are for the providers' own servers.
  const key = (usual: string): string | undefined => keyIn(named, baseURL === undefined ? usual : undefined);
  if (providerFor(flags) === 'anthropic') {
    if (api !== undefined) throw new Error('--api needs --provider openai');
    return anthropic({ ...options, model: model ?? DEFAULT_MODEL, apiKey: key('ANTHROPIC_API_KEY') ?? NO_KEY });
  }
  if (api !== undefined && api !== 'responses' && api !== 'chat') throw new Error('--api: expected responses or chat');
  const apiKey = key('OPENAI_API_KEY');
  return openai({ ...options, api, apiKey, model: model ?? (await onlyModelAt(baseURL, apiKey)) });
}

function providerFor({ provider, 'base-url': baseURL }: Flags): 'anthropic' | 'openai' {
  if (provider === 'anthropic' || provider === 'openai') return provider;
  if (provider !== undefined) throw new Error('--provider: expected anthropic or openai');
  if (baseURL === undefined) return 'anthropic';
  if (/\/v1\/?$/.test(baseURL)) return 'openai';
  throw new Error('--base-url needs --provider, anthropic or openai, unless it ends in /v1');
}

function keyIn(named: string | undefined, usual: string | undefined): string | undefined {
  const variable = named ?? usual;
  if (variable === undefined) return undefined;
  const key = process.env[variable]?.trim();
  if (key) return key;
  // What was named isn't quoted, in case it is the key itself.
  throw new Error(`there is no key: set ${named === undefined ? usual : 'the variable that --key-env names'}`);
}

/** A local server often has just one. A server that takes a key isn't asked, so that no key is handled here. */
async function onlyModelAt(baseURL: string | undefined, key: string | undefined): Promise<string> {
  if (baseURL === undefined || key !== undefined) throw new Error('--provider openai needs --model');
  const names = await modelsAt(baseURL).catch((error: Error) => {
    // fetch's own message may quote the URL, and with it a password.
    const why = error instanceof TypeError ? messageOf(error.cause ?? 'the URL cannot be used') : error.message;
    throw new Error(`there is no --model, and the server at --base-url didn't list its own: ${why}`, { cause: error });
  });
  const [only] = names;
  if (only !== undefined && names.length === 1) return only;
  const shown = names.slice(0, MODELS_SHOWN).map((name) => `\n  ${label(name)}`);
  throw new Error(`choose a --model: the server has ${names.length}${shown.join('')}`);
}

async function modelsAt(baseURL: string): Promise<string[]> {
  const signal = AbortSignal.timeout(LIST_TIMEOUT_MS);
  const response = await fetch(baseURL.replace(/\/?$/, '/models'), { signal, redirect: 'manual' });
  const list = modelList.safeParse(await response.json().catch(() => undefined));
  if (!list.success) throw new Error(`it answered HTTP ${response.status}, with no list`);
  return (list.data.data ?? []).map(({ id }) => id);
}
