/** One of a server's tools as one of ours. */
import type { CallToolResult, Progress, Tool as ListedTool, ToolAnnotations } from '@modelcontextprotocol/client';
import { isJsonObject } from '../messages/json.ts';
import type { JsonObject } from '../messages/json.ts';
import { problemList } from '../messages/texts/refusals.ts';
import { toolResult } from '../tools/outcome.ts';
import { compileSchema } from '../tools/schema.ts';
import type { CompiledSchema } from '../tools/schema.ts';
import type { Tool } from '../tools/tool.ts';
import type { Connection } from './connection.ts';
import { inputOf } from './input.ts';
import { partsOf } from './result.ts';
import type { Secrets } from './secrets.ts';

/** Where one of the tools comes from. */
export interface McpToolInfo {
  /** The name that the model sees, and the tool's key in `tools`. */
  name: string;
  server: string;
  /** The server's own name for it. */
  tool: string;
  /** What the server claims, such as `readOnlyHint`. */
  hints: ToolAnnotations;
}

export interface Offer {
  info: McpToolInfo;
  listed: ListedTool;
  connection: Connection;
}

export type Policy = Required<Pick<Tool<JsonObject>, 'needsApproval' | 'sharesLane' | 'timeoutMs'>>;

const NOT_SENT = 'Nothing was done: the call was stopped while it waited for its server.';

/** Throws the reason if it can't be offered. */
export function toTool({ info, listed, connection }: Offer, policy: Policy): Tool<JsonObject> {
  if (listed.execution?.taskSupport === 'required') throw new Error('it can only be run as an MCP task');
  if (!isForModel(listed)) throw new Error("it is only for the server's own UI");
  const output = listed.outputSchema && compileSchema('outputSchema', listed.outputSchema);
  return {
    ...policy,
    description: listed.description ?? listed.title ?? listed.name,
    input: inputOf(listed.inputSchema),
    lane: `mcp:${info.server}`,
    async run(input, { signal, untimed, progress }) {
      const release = await untimed(connection.lock.acquire(policy.sharesLane, signal)).catch(() => undefined);
      if (!release) return toolResult(NOT_SENT, { isError: true });
      const { secrets } = connection.server;
      const report = ({ progress: done, total, message }: Progress): void =>
        progress({ progress: done, total, message: message && secrets.maskCredentials(message) });
      const result = await connection.call(listed, input, signal, report).finally(release);
      // If the call changed the server's tools, the next request should offer the new ones.
      const { served } = connection.changes;
      if (served) await untimed(served);
      const problem = output && !result.isError && (await problemWith(result, output));
      if (problem) throw new Error(secrets.maskAll(problem));
      return shown(result, secrets);
    },
  };
}

function isForModel({ _meta: meta }: ListedTool): boolean {
  const visibility = isJsonObject(meta?.ui) && meta.ui.visibility;
  return !Array.isArray(visibility) || visibility.includes('model');
}

async function problemWith({ structuredContent }: CallToolResult, schema: CompiledSchema): Promise<string | undefined> {
  if (structuredContent === undefined) return 'it has an output schema, and returned no structured content';
  // Output that costs too much to check isn't thereby wrong.
  const checked = await schema.check(structuredContent).catch(() => undefined);
  return checked?.problems && `its output doesn't match its own schema. ${problemList(checked.problems)}`;
}

function shown(result: CallToolResult, secrets: Secrets): unknown {
  const { isError = false } = result;
  const parts = partsOf(result);
  for (const part of parts)
    if (part.type === 'text') part.text = isError ? secrets.maskAll(part.text) : secrets.maskCredentials(part.text);
  const [first] = parts;
  return toolResult(parts.length === 1 && first?.type === 'text' ? first.text : first && parts, { isError });
}
