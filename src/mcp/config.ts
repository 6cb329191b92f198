import { z } from 'zod';
import { parseOptions } from '../options.ts';

/** A program that is started here and spoken to over its standard input and output. */
export interface StdioServer {
  type?: 'stdio';
  command: string;
  args?: readonly string[];
  /** Beside these it gets only the likes of `PATH` and `HOME`. */
  env?: Record<string, string>;
  cwd?: string;
  disabled?: boolean;
}

/** A server that speaks streamable HTTP. */
export interface HttpServer {
  type?: 'http' | 'streamable-http' | 'streamableHttp';
  url: string;
  headers?: Record<string, string>;
  disabled?: boolean;
}

/** The usual `mcpServers` object: each server under a name of the host's choosing. */
export type McpServers = Record<string, StdioServer | HttpServer>;

export interface ServerSettings {
  name: string;
  address: StdioServer | HttpServer;
  /** Puts a name in place of each configured value that may be a key, since servers quote the keys that they refuse. */
  mask: (text: string) => string;
}

/** Masking anything shorter would only garble messages. */
const SHORTEST_SECRET = 8;
const VARIABLE = /\$\{(?:env:)?(\w+)(?::-([^}]*))?\}/g;

/** Other programs' fields that are safe to ignore. One that hides tools is not, so unknown fields are refused. */
const common = {
  disabled: z.literal(false).optional(),
  description: z.unknown().optional(),
  timeout: z.unknown().optional(),
  autoApprove: z.unknown().optional(),
  alwaysAllow: z.unknown().optional(),
};

const serversSchema = z.record(z.string().min(1), z.looseObject({}));

export function readServers(given: unknown): ServerSettings[] {
  const servers = parseOptions('connectMcp', z.object({ mcpServers: serversSchema }), { mcpServers: given }).mcpServers;
  if (Object.hasOwn(servers, 'mcpServers')) {
    throw new TypeError("connectMcp: mcpServers: expected the file's mcpServers field, not the whole file");
  }
  return Object.entries(servers).flatMap(([name, server]) =>
    server.disabled === true ? [] : readServer(name, server),
  );
}

function readServer(name: string, server: object): ServerSettings {
  const secrets = new Map<string, string>();
  const text = z.string().transform((template, context) =>
    template.replace(VARIABLE, (written, variable: string, fallback: string | undefined) => {
      const value = process.env[variable];
      if (value) secrets.set(value, variable);
      else if ((value ?? fallback) === undefined) context.addIssue(`the environment variable ${variable} is not set`);
      return value || (fallback ?? value ?? written);
    }),
  );
  const address = parseOptions(`connectMcp: ${name}`, 'url' in server ? httpSchema(text) : stdioSchema(text), server);
  const named = 'url' in address ? [...new URL(address.url).searchParams] : [];
  named.push(...Object.entries(('url' in address ? address.headers : address.env) ?? {}));
  for (const [field, value] of named) secrets.set(value.replace(/^(Bearer|Basic) /i, ''), field);

  const longestFirst = [...secrets]
    .filter(([secret]) => secret.length >= SHORTEST_SECRET)
    .sort(([a], [b]) => b.length - a.length);
  const mask = (said: string): string =>
    longestFirst.reduce((masked, [secret, field]) => masked.replaceAll(secret, () => `[${field}]`), said);
  return { name, address, mask };
}

function stdioSchema(text: z.ZodType<string, string>): z.ZodType<StdioServer> {
  return z.strictObject({
    ...common,
    type: z.literal('stdio').optional(),
    command: z.string('expected a command, or else a url').min(1).pipe(text),
    args: z.array(text).optional(),
    env: z.record(z.string(), text).optional(),
    cwd: text.optional(),
  });
}

function httpSchema(text: z.ZodType<string, string>): z.ZodType<HttpServer> {
  return z.strictObject({
    ...common,
    type: z.enum(['http', 'streamable-http', 'streamableHttp'], 'only streamable HTTP is spoken at a url').optional(),
    url: text
      .pipe(z.url({ protocol: /^https?$/, error: 'expected an http or https URL', abort: true }))
      .refine((url) => !URL.parse(url)?.username && !URL.parse(url)?.password, 'put credentials in headers'),
    headers: z.record(z.string(), text.pipe(z.string().regex(/^[ -~]*$/, 'expected one line of ASCII'))).optional(),
  });
}
