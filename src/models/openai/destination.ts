import type { JsonObject } from '../../messages/json.ts';

export const OPENAI = 'https://api.openai.com';
export const MAX_NAME_LENGTH = 64;

/** Where requests go, and what the host asked to have in each. */
export interface Destination {
  /** The URL's host. */
  server: string;
  /** Set where OpenAI's own service answers. On Azure, `model` names a deployment and says nothing of the model. */
  service: 'openai' | 'azure' | undefined;
  model: string;
  maxTokens?: number;
  body?: JsonObject;
}

export function serviceAt({ origin, hostname, pathname }: URL): Destination['service'] {
  if (origin === OPENAI) return 'openai';
  const isAzure = /\.(openai|cognitiveservices|services\.ai)\.azure\.(com|us|cn)$/.test(hostname);
  return isAzure || pathname.includes('/openai/deployments/') ? 'azure' : undefined;
}

/** The limit on output that a request holds, given the fields that may set one in order of precedence. */
export function limitAmong(...fields: unknown[]): number | undefined {
  // llama.cpp and Ollama take -1 for no limit.
  return fields.find((each): each is number => typeof each === 'number' && each > 0);
}
