import type { Writable } from 'node:stream';
import { fileURLToPath } from 'node:url';
import { isDeepStrictEqual } from 'node:util';
import type { Tool as ListedTool } from '@modelcontextprotocol/client';
import { z } from 'zod';
import { LONGEST_DELAY_MS } from '../clock.ts';
import { functionOption, objectWith, parseOptions } from '../options.ts';
import { isJsonObject } from '../messages/json.ts';
import type { JsonObject } from '../messages/json.ts';
import { messageOf, quote } from '../messages/quote.ts';
import type { Tool } from '../tools/tool.ts';
import type { Tools } from '../tools/toolbox.ts';
import { readConfig } from './config-file.ts';
import type { Config } from './config-file.ts';
import { authProviderOption, isEnabled, readServer } from './config.ts';
import type { HttpServer, McpServers } from './config.ts';
import { Connection } from './connection.ts';
import type { Listing } from './connection.ts';
import { exposedName, mayBelongTo } from './names.ts';
import { toTool } from './tool.ts';
import type { McpToolInfo, Offer, Policy } from './tool.ts';

export type { HttpServer, McpServers, StdioServer } from './config.ts';
export type { McpToolInfo } from './tool.ts';

/** What `connectMcp` takes, for all of its servers. */
export interface McpOptions {
  /** Which calls wait for `turn.approve`: all, those of the named tools, or those that a function picks. Default none. */
  needsApproval?: boolean | readonly string[] | ((tool: McpToolInfo, input: JsonObject) => boolean | Promise<boolean>);
  /** Which tools' calls may run beside each other on one server. By default, those that it marks read-only. */
  parallel?: boolean | ((tool: McpToolInfo) => boolean);
  /** The value of each `${input:id}`. */
  inputs?: Record<string, string>;
  /** The `authProvider` of each server that a file names. */
  authProviders?: Record<string, HttpServer['authProvider']>;
  /** Told of each server that is left out, or whose changed tools can't be listed. Default `console`. */
  logger?: { warn(line: string): void };
  /** How long a call may take. Default 5 minutes. */
  timeoutMs?: number;
  /** How long a server may take to answer while it starts. Default 1 minute. */
  connectTimeoutMs?: number;
  /** Where stdio servers' own logs go, unmasked, such as `process.stderr`. By default they are dropped. */
  stderr?: Pick<Writable, 'write'>;
}

/** Open connections to MCP servers, and their tools. */
export interface Mcp {
  /**
   * Every server's tools, in the order of their names. Pass it as `tools`, alone or in an array of sets. It is replaced
   * when a server's list changes, which `beforeRequest: () => ({ tools: mcp.tools })` follows.
   */
  tools: Tools;
  /** What each server says about using it, by its name. It is the server's text, and reaches no model unless you pass it on. */
  instructions: Record<string, string>;
  /** The servers that were left out, because their settings can't be used or they didn't connect. */
  failed: { server: string; reason: string }[];
  /** The tools that a server lists and that can't be offered. */
  skipped: (McpToolInfo & { reason: string })[];
  /** Ends every session and every process that was started. Repeating it is harmless. */
  close(this: void): Promise<void>;
}

const duration = z.number().positive().max(LONGEST_DELAY_MS);

const optionsSchema = z.strictObject({
  needsApproval: z
    .union([z.boolean(), z.array(z.string()), functionOption<Extract<McpOptions['needsApproval'], Function>>()])
    .default(false),
  parallel: z.union([z.boolean(), functionOption<(tool: McpToolInfo) => boolean>()]).optional(),
  inputs: z.record(z.string(), z.string()).default({}),
  authProviders: z.record(z.string(), authProviderOption).default({}),
  logger: objectWith<Pick<Console, 'warn'>>('a logger', 'warn').optional(),
  timeoutMs: duration.default(300_000),
  connectTimeoutMs: duration.default(60_000),
  stderr: objectWith<Writable>('a stream', 'write').optional(),
});

type Settings = z.output<typeof optionsSchema>;

/**
 * Connects to MCP servers, given as an object or as the path of a file, and lists their tools.
 * A server that fails is left out. If every one does, it rejects.
 */
export async function connectMcp(mcpServers: McpServers | string | URL, options: McpOptions = {}): Promise<Mcp> {
  const settings = parseOptions('connectMcp', optionsSchema, options);
  const connections: Connection[] = [];
  let closed: Promise<unknown> | undefined;
  const close = async (): Promise<void> => {
    await (closed ??= Promise.all(connections.map((each) => each.close())));
  };
  try {
    const config = await configOf(mcpServers, settings);
    const names = Object.keys(config.servers).filter((name) => isEnabled(config.servers[name]));
    const outcomes = await Promise.all(names.map((name) => connect(name, config, settings)));
    const listings = outcomes.filter((outcome) => 'connection' in outcome);
    const failed = outcomes.filter((outcome) => 'reason' in outcome);
    connections.push(...listings.map(({ connection }) => connection));
    if (failed.length > 0 && listings.length === 0) throw new Error(failed.map(({ reason }) => reason).join('; '));

    const offers = (): Offer[] =>
      listings.flatMap(({ connection, tools }) => tools.map((listed) => offerOf(connection, listed)));
    assertGuardsExist(settings.needsApproval, offers(), failed);
    const warn = (line: string): void => (settings.logger ?? console).warn(`[turnwright] ${line}`);
    for (const { reason } of failed) warn(`an MCP server is left out: ${reason}`);
    const instructions = listings.flatMap(({ connection: { server }, instructions: text }) =>
      text ? [[server.name, server.secrets.maskCredentials(text)] as const] : [],
    );
    const mcp = { ...gather(offers(), settings), instructions: Object.fromEntries(instructions), failed, close };
    for (const listing of listings) {
      listing.connection.changes.start(async () => {
        // Only a call starts a server again, or one that exits when it is listed would be started for ever.
        if (!listing.connection.isConnected) return;
        try {
          const { tools } = await listing.connection.list();
          if (isDeepStrictEqual(tools, listing.tools)) return;
          listing.tools = tools;
          Object.assign(mcp, gather(offers(), settings));
        } catch (error) {
          if (!closed) warn(`an MCP server's tools stay as they were: ${messageOf(error)}`);
        }
      });
    }
    return mcp;
  } catch (error) {
    await close();
    throw new (error instanceof TypeError ? TypeError : Error)(`connectMcp: ${messageOf(error)}`);
  }
}

async function configOf(given: unknown, { inputs, authProviders }: Settings): Promise<Config> {
  const path = given instanceof URL ? fileURLToPath(given) : given;
  const config = typeof path === 'string' ? await readConfig(path) : inlineConfig(given);
  const servers = { ...config.servers };
  for (const [name, authProvider] of Object.entries(authProviders)) {
    const entry = servers[name];
    if (!isJsonObject(entry)) throw new TypeError(`authProviders: there is no server named ${quote(name, 140)}`);
    servers[name] = { ...entry, authProvider };
  }
  return { ...config, servers, inputs: { ...config.inputs, ...inputs } };
}

function inlineConfig(servers: unknown): Config {
  if (!isJsonObject(servers)) throw new TypeError("mcpServers: expected servers by name, or a file's path");
  if (Object.hasOwn(servers, 'mcpServers'))
    throw new TypeError("mcpServers: expected the file's mcpServers field or its path, not the whole file");
  return { servers, inputs: {}, workspaceFolder: process.cwd() };
}

type Outcome = (Listing & { connection: Connection }) | Mcp['failed'][number];

async function connect(server: string, config: Config, settings: Settings): Promise<Outcome> {
  let connection: Connection | undefined;
  try {
    connection = new Connection(await readServer(server, config.servers[server], config), settings);
    return { ...(await connection.list()), connection };
  } catch (error) {
    await connection?.close();
    return { server, reason: messageOf(error) };
  }
}

function offerOf(connection: Connection, listed: ListedTool): Offer {
  const server = connection.server.name;
  const { name: tool, annotations: hints = {} } = listed;
  return { info: { name: exposedName(server, tool), server, tool, hints }, listed, connection };
}

/** A misspelt name would leave its tool unguarded. */
function assertGuardsExist(guards: Settings['needsApproval'], offers: Offer[], failed: Mcp['failed']): void {
  for (const name of Array.isArray(guards) ? guards : []) {
    if (offers.some(({ info }) => info.name === name) || failed.some(({ server }) => mayBelongTo(server, name)))
      continue;
    const meant = offers.find(({ info }) => info.tool === name)?.info.name;
    const hint = meant ? `; did you mean "${meant}"?` : '';
    throw new TypeError(`needsApproval: there is no tool named ${quote(name, 140)}${hint}`);
  }
}

function gather(offers: Offer[], settings: Settings): Pick<Mcp, 'tools' | 'skipped'> {
  const tools = new Map<string, Tool>();
  const skipped: Mcp['skipped'] = [];
  // Tools come first in a prompt, so a server that lists them in another order would void every cache.
  offers.sort(({ info: a }, { info: b }) => Number(a.name > b.name) - Number(a.name < b.name));
  for (const offer of offers.filter(({ connection, info }) => connection.server.allows(info.tool))) {
    try {
      if (tools.has(offer.info.name)) throw new Error('another tool has this name');
      tools.set(offer.info.name, toTool(offer, policyFor(offer.info, settings)));
    } catch (error) {
      skipped.push({ ...offer.info, reason: messageOf(error) });
    }
  }
  return { tools: Object.fromEntries(tools), skipped };
}

function policyFor(info: McpToolInfo, { needsApproval, parallel, timeoutMs }: Settings): Policy {
  const guard = Array.isArray(needsApproval) ? needsApproval.includes(info.name) : needsApproval;
  return {
    needsApproval: typeof guard === 'function' ? (input) => guard(info, input) : guard,
    sharesLane: Boolean(typeof parallel === 'function' ? parallel(info) : (parallel ?? info.hints.readOnlyHint)),
    timeoutMs,
  };
}
