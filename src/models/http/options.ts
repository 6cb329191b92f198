import { z } from 'zod';
import { functionOption } from '../../options.ts';
import type { JsonObject } from '../../messages/json.ts';
import type { Endpoint } from './transport.ts';

/** The options that every HTTP provider takes. */
export interface HttpModelOptions {
  model: string;
  apiKey?: string;
  baseURL?: string;
  /** The most tokens that one response may hold. */
  maxTokens?: number;
  /** More headers for every request. They replace ours of the same name. */
  headers?: Record<string, string>;
  /** More fields for every request's body, under the API's own names. */
  body?: JsonObject;
  /** Sends requests in place of the runtime's own client. */
  fetch?: typeof fetch;
}

const headerValue = z
  .string()
  .trim()
  .regex(/^[ -~]*$/, 'expected printable ASCII on one line');

export const jsonObjectOption = z.record(z.string(), z.json().optional());

export const httpOptions = z.strictObject({
  model: z.string().trim().min(1),
  apiKey: headerValue.optional(),
  baseURL: z
    .url({ protocol: /^https?$/, error: 'expected an http or https URL', abort: true })
    .refine((url) => !new URL(url).username && !new URL(url).password, 'put credentials in apiKey or headers')
    .optional(),
  maxTokens: z.int().positive().optional(),
  headers: z.record(z.string().regex(/^[\w!#$%&'*+.^`|~-]+$/), headerValue).optional(),
  body: jsonObjectOption.optional(),
  fetch: functionOption<typeof fetch>().optional(),
});

/** A refinement for `body`: it may not set these fields, which the adapter writes. */
export function withoutFields(...fields: string[]): (options: { body?: JsonObject }, context: z.RefinementCtx) => void {
  return ({ body = {} }, context) => {
    for (const field of fields.filter((each) => each in body)) {
      context.addIssue({ code: 'custom', path: ['body', field], message: "can't be set through body" });
    }
  };
}

/** The key that an environment variable holds, checked as the option is. */
export function keyFromEnvironment(owner: string, variable: string): string {
  const key = headerValue.safeParse(globalThis.process?.env[variable]).data;
  if (!key) throw new TypeError(`${owner}: apiKey: missing; pass it, or set ${variable} to a key`);
  return key;
}

export function endpointOf(
  baseURL: string,
  path: string,
  ownHeaders: Record<string, string>,
  options: Pick<HttpModelOptions, 'headers' | 'fetch'>,
): Endpoint {
  const url = new URL(baseURL);
  url.pathname = url.pathname.replace(/\/$/, '') + path;
  const headers: Record<string, string> = { 'content-type': 'application/json', ...ownHeaders };
  for (const [name, value] of Object.entries(options.headers ?? {})) headers[name.toLowerCase()] = value;
  return { url, headers, fetch: options.fetch };
}
