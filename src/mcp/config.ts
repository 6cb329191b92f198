import { readFile } from 'node:fs/promises';
import { resolve } from 'node:path';
import { parseEnv } from 'node:util';
import type { AuthProvider, OAuthClientProvider } from '@modelcontextprotocol/client';
import { distance } from 'fastest-levenshtein';
import { z } from 'zod';
import { isJsonObject } from '../messages/json.ts';
import type { JsonObject } from '../messages/json.ts';
import { label } from '../messages/quote.ts';
import { parseOptions } from '../options.ts';
import { flawIn, Secrets } from './secrets.ts';
import { PLACEHOLDER, textSchemas } from './variables.ts';
import type { Scope } from './variables.ts';

interface Server {
  disabled?: boolean;
  /** Only these tools are offered, by the server's own names. */
  includeTools?: readonly string[];
  excludeTools?: readonly string[];
}

/** A program that is started here and spoken to over its standard input and output. */
export interface StdioServer extends Server {
  type?: 'stdio' | 'local';
  command: string;
  args?: readonly string[];
  /** Beside these it gets only the likes of `PATH` and `HOME`. */
  env?: Record<string, string | number | boolean>;
  /** A `.env` file with more of them. */
  envFile?: string;
  cwd?: string;
}

/** A server that speaks streamable HTTP, or the older HTTP with SSE. */
export interface HttpServer extends Server {
  type?: 'http' | 'streamable-http' | 'streamableHttp' | 'sse';
  url: string;
  headers?: Record<string, string>;
  /** Supplies and refreshes tokens. It is passed to the official client. */
  authProvider?: AuthProvider | OAuthClientProvider;
}

/** The usual `mcpServers` object: each server under a name of the host's choosing. */
export type McpServers = Record<string, StdioServer | HttpServer>;

export interface StdioAddress {
  command: string;
  args: string[];
  env: Record<string, string>;
  cwd: string;
}

export type HttpAddress = Pick<HttpServer, 'url' | 'headers' | 'authProvider'> & { type?: string };

export interface ServerSettings {
  name: string;
  address: StdioAddress | HttpAddress;
  allows: (tool: string) => boolean;
  secrets: Secrets;
}

/** What other hosts call our fields. */
const ALIASES = new Map([
  ['serverUrl', 'url'],
  ['httpUrl', 'url'],
  ['environment', 'env'],
  ['tools', 'includeTools'],
  ['enabledTools', 'includeTools'],
  ['disabledTools', 'excludeTools'],
]);
const FIELDS = 'type command args env envFile cwd url headers authProvider disabled enabled includeTools excludeTools';
/** Other hosts' fields are ignored, but not one that may be there to hold the server back. */
const RESTRICTS = /tools$|sandbox/i;

const common = z.object({
  disabled: z.literal(false).optional(),
  enabled: z.literal(true).optional(),
  includeTools: z.array(z.string()).default(['*']),
  excludeTools: z.array(z.string()).default([]),
});

export const authProviderOption = z.custom<HttpServer['authProvider']>(
  (value) => isJsonObject(value) && typeof (value.token ?? value.tokens) === 'function',
  "expected one of the MCP client's auth providers",
);

export function isEnabled(entry: unknown): boolean {
  return !isJsonObject(entry) || (entry.disabled !== true && entry.enabled !== false);
}

/** Rejects, with the server's name and none of its values, if the entry can't be used. */
export async function readServer(name: string, entry: unknown, scope: Scope): Promise<ServerSettings> {
  const owner = label(name);
  if (!isJsonObject(entry)) throw new TypeError(`${owner}: expected an object`);
  const fields = ownFields(owner, entry);
  const { includeTools, excludeTools } = parseOptions(owner, common, fields);
  const secrets = new Secrets();
  const address = await ('url' in fields ? httpAddress : stdioAddress)(owner, fields, scope, secrets);
  const allows = (tool: string): boolean => isAmong(includeTools, tool) && !isAmong(excludeTools, tool);
  return { name, address, allows, secrets };
}

function isAmong(names: readonly string[], tool: string): boolean {
  return names.some((name) => (name.endsWith('*') ? tool.startsWith(name.slice(0, -1)) : tool === name));
}

function ownFields(owner: string, entry: JsonObject): JsonObject {
  const known = FIELDS.split(' ');
  const fields: JsonObject = {};
  for (const [written, value] of Object.entries(entry)) {
    if (value == null) continue;
    const field = ALIASES.get(written) ?? written;
    const meant = known.find((each) => distance(each.toLowerCase(), field.toLowerCase()) <= 1);
    const wrong = (problem: string): Error => new TypeError(`${owner}: ${label(written)}: ${problem}`);
    if (Object.hasOwn(fields, field)) throw wrong(`${field} is given twice`);
    if (field === meant) fields[field] = value;
    else if (meant) throw wrong(`did you mean ${meant}?`);
    else if (RESTRICTS.test(field) && value !== false) throw wrong("this restriction can't be kept here");
  }
  return fields;
}

async function stdioAddress(owner: string, fields: JsonObject, scope: Scope, secrets: Secrets): Promise<StdioAddress> {
  const { text, setting } = textSchemas(scope, secrets);
  const path = text.transform((given) => resolve(scope.workspaceFolder, given));
  const schema = z.object({
    type: z.enum(['stdio', 'local'], 'expected stdio, or else a url').optional(),
    command: z
      .custom((given) => typeof given === 'string' && given !== '', 'expected a command, or else a url')
      .pipe(text),
    rest: z.array(text),
    args: z.array(text).default([]),
    env: z.record(z.string(), setting.nullable()).default({}),
    envFile: path.optional(),
    cwd: path.default(scope.workspaceFolder),
  });
  // Some hosts write the arguments after the command.
  const [program, ...more] = [fields.command].flat();
  const {
    command,
    rest,
    args,
    cwd,
    envFile,
    env: given,
  } = parseOptions(owner, schema, { ...fields, command: program, rest: more });
  const saved = envFile === undefined ? {} : await readEnvFile(owner, envFile);
  const env: Record<string, string> = {};
  for (const [variable, value] of Object.entries({ ...saved, ...given })) {
    // To a program, an empty key means none.
    if (value == null || flawIn(variable, value) === 'empty') continue;
    assertReal(`${owner}: env.${label(variable)}`, variable, value);
    secrets.add(variable, (env[variable] = value));
  }
  const all = [...rest, ...args];
  for (const [index, argument] of all.entries()) {
    const [, flag, value = all[index + 1]] = /^--([\w-]+)(?:=(.*))?$/.exec(argument) ?? [];
    if (flag && value !== undefined) assertReal(`${owner}: args.${index}`, flag, value);
  }
  return { command, args: all, cwd, env };
}

function assertReal(field: string, name: string, value: string): void {
  const flaw = flawIn(name, value);
  if (flaw) throw new TypeError(`${field}: the credential is ${flaw}`);
}

async function readEnvFile(owner: string, path: string): Promise<Record<string, string>> {
  const bytes = await readFile(path).catch(({ message }: Error) => {
    throw new Error(`${owner}: envFile: ${message}`);
  });
  const saved = Object.entries(parseEnv(new TextDecoder().decode(bytes)) as Record<string, string>);
  // Other programs share the file, so a blank that nobody filled in may be no concern of this server's.
  return Object.fromEntries(saved.filter(([name, value]) => !PLACEHOLDER.test(value) && !flawIn(name, value)));
}

async function httpAddress(owner: string, fields: JsonObject, scope: Scope, secrets: Secrets): Promise<HttpAddress> {
  const { setting } = textSchemas(scope, secrets);
  const schema = z.object({
    type: z.enum(['http', 'streamable-http', 'streamableHttp', 'sse', 'remote'], 'expected http or sse').optional(),
    command: z.never('expected a command or a url, not both').optional(),
    url: setting
      .refine((url) => !/\{\w+\}/.test(url), 'it still holds a placeholder')
      .pipe(z.url({ protocol: /^https?$/, error: 'expected an http or https URL', abort: true }))
      .refine((url) => !URL.parse(url)?.username && !URL.parse(url)?.password, 'put credentials in headers'),
    headers: z.record(z.string(), setting.pipe(z.string().regex(/^[ -~]*$/, 'expected one line of ASCII'))).default({}),
    authProvider: authProviderOption.optional(),
  });
  const address = parseOptions(owner, schema, fields);
  for (const [name, value] of new URL(address.url).searchParams) {
    assertReal(`${owner}: url`, name, value);
    secrets.add(name, value);
  }
  for (const [name, value] of Object.entries(address.headers)) {
    // `${KEY:-}` says that the key is optional.
    const isOptional = String((fields.headers as JsonObject)[name]).endsWith(':-}');
    if (isOptional && flawIn(name, value) === 'empty') delete address.headers[name];
    else assertReal(`${owner}: headers.${label(name)}`, name, value);
    secrets.add(name, value);
  }
  return address;
}
