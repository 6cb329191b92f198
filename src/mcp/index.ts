import type { Writable } from 'node:stream';
import type { Tool as ListedTool, ToolAnnotations } from '@modelcontextprotocol/client';
import { z } from 'zod';
import { LONGEST_DELAY_MS } from '../clock.ts';
import { functionOption, objectWith, parseOptions } from '../options.ts';
import type { JsonObject } from '../messages/json.ts';
import { messageOf, quote } from '../messages/quote.ts';
import { toolResult } from '../tools/outcome.ts';
import type { Tool } from '../tools/tool.ts';
import type { Tools } from '../tools/toolbox.ts';
import { readServers } from './config.ts';
import type { McpServers } from './config.ts';
import { Connection } from './connection.ts';
import { inputOf } from './input.ts';
import { exposedName } from './names.ts';
import { partsOf } from './result.ts';

export type { HttpServer, McpServers, StdioServer } from './config.ts';

/** Where one of the tools comes from. */
export interface McpToolInfo {
  /** The name that the model sees, and the tool's key in `tools`. */
  name: string;
  server: string;
  /** The server's own name for it. */
  tool: string;
  /** What the server claims, such as `readOnlyHint`. Nothing here acts on it. */
  hints: ToolAnnotations;
}

/** What `connectMcp` takes, for all of its servers. */
export interface McpOptions {
  /** Which calls wait for `turn.approve`: all, those of the named tools, or those that a function picks. Default none. */
  needsApproval?: boolean | readonly string[] | ((tool: McpToolInfo, input: JsonObject) => boolean | Promise<boolean>);
  /** How long a call may take. Default 5 minutes. */
  timeoutMs?: number;
  /** How long a server may take to answer while it starts. Default 1 minute. */
  connectTimeoutMs?: number;
  /** Where stdio servers' own logs go, unmasked, such as `process.stderr`. By default they are dropped. */
  stderr?: Pick<Writable, 'write'>;
}

/** Open connections to MCP servers, and their tools. */
export interface Mcp {
  /** Every server's tools, in the order of their names. Pass it as `tools`, alone or in an array of sets. */
  tools: Tools;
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
  timeoutMs: duration.default(300_000),
  connectTimeoutMs: duration.default(60_000),
  stderr: objectWith<Writable>('a stream', 'write').optional(),
});

type Settings = z.output<typeof optionsSchema>;

/** Connects to MCP servers and lists their tools. If one fails, it closes them all and rejects with that one's name. */
export async function connectMcp(mcpServers: McpServers, options: McpOptions = {}): Promise<Mcp> {
  const settings = parseOptions('connectMcp', optionsSchema, options);
  const connections = readServers(mcpServers).map((server) => new Connection(server, settings));
  let closed: Promise<unknown> | undefined;
  const close = async (): Promise<void> => {
    await (closed ??= Promise.all(connections.map((each) => each.close())));
  };
  try {
    const lists = await Promise.all(connections.map(offersOf));
    return { ...gather(lists.flat(), settings), close };
  } catch (error) {
    await close();
    throw error;
  }
}

interface Offer {
  info: McpToolInfo;
  listed: ListedTool;
  connection: Connection;
}

async function offersOf(connection: Connection): Promise<Offer[]> {
  const server = connection.server.name;
  return (await connection.list()).map((listed) => {
    const { name: tool, annotations: hints = {} } = listed;
    return { info: { name: exposedName(server, tool), server, tool, hints }, listed, connection };
  });
}

function gather(offers: Offer[], settings: Settings): Omit<Mcp, 'close'> {
  const tools = new Map<string, Tool>();
  const skipped: Mcp['skipped'] = [];
  // Tools come first in a prompt, so a server that lists them in another order would void every cache.
  offers.sort(({ info: a }, { info: b }) => Number(a.name > b.name) - Number(a.name < b.name));
  for (const offer of offers) {
    try {
      if (tools.has(offer.info.name)) throw new Error('another tool has this name');
      tools.set(offer.info.name, toTool(offer, settings));
    } catch (error) {
      skipped.push({ ...offer.info, reason: messageOf(error) });
    }
  }
  // A misspelt name would leave its tool unguarded.
  for (const name of Array.isArray(settings.needsApproval) ? settings.needsApproval : []) {
    if (offers.some(({ info }) => info.name === name)) continue;
    const meant = offers.find(({ info }) => info.tool === name)?.info.name;
    const hint = meant ? `; did you mean "${meant}"?` : '';
    throw new TypeError(`connectMcp: needsApproval: there is no tool named ${quote(name, 140)}${hint}`);
  }
  return { tools: Object.fromEntries(tools), skipped };
}

function toTool({ info, listed, connection }: Offer, { needsApproval, timeoutMs }: Settings): Tool<JsonObject> {
  if (listed.execution?.taskSupport === 'required') throw new Error('it can only be run as an MCP task');
  const guard = Array.isArray(needsApproval) ? needsApproval.includes(info.name) : needsApproval;
  return {
    description: listed.description ?? listed.title ?? listed.name,
    input: inputOf(listed.inputSchema),
    needsApproval: typeof guard === 'function' ? (input) => guard(info, input) : guard,
    timeoutMs,
    async run(input, { signal }) {
      const result = await connection.call(listed, input, signal);
      const { isError = false } = result;
      const parts = partsOf(result);
      for (const part of parts) if (isError && part.type === 'text') part.text = connection.server.mask(part.text);
      const [first] = parts;
      return toolResult(parts.length > 1 || first?.type === 'image' ? parts : first?.text, { isError });
    },
  };
}
