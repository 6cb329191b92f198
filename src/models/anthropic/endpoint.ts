import { z } from 'zod';
import { parseOptions } from '../../options.ts';
import { isBrowser } from '../../platform/runtime.ts';
import { endpointOf, type HttpModelOptions, httpOptions, keyFromEnvironment } from '../http/options.ts';
import type { Endpoint } from '../http/transport.ts';

const OWN_URL = 'https://api.anthropic.com';

const OWN_HEADERS = {
  'anthropic-version': '2023-06-01',
  // Without it Anthropic refuses a page's request, which the page sees only as a failed connection.
  ...(isBrowser && { 'anthropic-dangerous-direct-browser-access': 'true' }),
};

export const baseURLOption = httpOptions.shape.baseURL.refine(
  (url = '') => !/\/v1(\/messages)?\/?$/.test(url),
  'leave out /v1',
);

const environmentSchema = z.object({ ANTHROPIC_BASE_URL: baseURLOption });

/** `needed` are the betas that the request needs, beside any that the host names. */
export function messagesEndpoint(options: HttpModelOptions, needed: readonly string[]): Endpoint {
  const { baseURL = environmentsURL() ?? OWN_URL, apiKey } = options;
  const credentials = apiKey ? { 'x-api-key': apiKey } : environmentsCredentials(baseURL);
  const endpoint = endpointOf(baseURL, '/v1/messages', { ...credentials, ...OWN_HEADERS }, options);
  for (const beta of needed) {
    const betas = endpoint.headers['anthropic-beta'];
    if (!betas?.includes(beta)) endpoint.headers['anthropic-beta'] = betas ? `${betas},${beta}` : beta;
  }
  return endpoint;
}

function variable(name: string): string | undefined {
  return globalThis.process?.env[name]?.trim() || undefined;
}

function environmentsURL(): string | undefined {
  const given = { ANTHROPIC_BASE_URL: variable('ANTHROPIC_BASE_URL') };
  return parseOptions('anthropic', environmentSchema, given).ANTHROPIC_BASE_URL;
}

/** They are for Anthropic, or for the server that the environment names with them, and go to no other. */
function environmentsCredentials(baseURL: string): Record<string, string> {
  const isOwn = isSame(baseURL, OWN_URL);
  if (!isOwn && !isSame(baseURL, variable('ANTHROPIC_BASE_URL'))) return {};
  if (!variable('ANTHROPIC_API_KEY')) {
    if (variable('ANTHROPIC_AUTH_TOKEN'))
      return { authorization: `Bearer ${keyFromEnvironment('anthropic', 'ANTHROPIC_AUTH_TOKEN')}` };
    if (!isOwn) return {};
  }
  return { 'x-api-key': keyFromEnvironment('anthropic', 'ANTHROPIC_API_KEY') };
}

/** The path counts, since one gateway can serve many accounts and providers. */
function isSame(url: string, other = ''): boolean {
  const plain = (each: string): string => new URL(each).href.replace(/\/$/, '');
  return URL.canParse(other) && plain(url) === plain(other);
}
