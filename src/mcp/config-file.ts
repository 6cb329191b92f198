/** The files in which editors and other MCP hosts keep their servers. */
import { readFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { basename, dirname, resolve } from 'node:path';
import type { ParseError } from 'jsonc-parser';
import { z } from 'zod';
import type { Scope } from './variables.ts';

const servers = z.record(z.string(), z.unknown()).optional();
const inputs = z.array(z.looseObject({ id: z.string(), default: z.string().optional() })).catch([]);
const section = z.object({ mcpServers: servers, servers, inputs });
/** An editor's settings have the same under `mcp`. */
const fileSchema = section.extend({ mcp: section.optional().catch(undefined) });

export interface Config extends Scope {
  servers: Record<string, unknown>;
}

export async function readConfig(path: string): Promise<Config> {
  const file = fileSchema.safeParse(await parseJsonc(new TextDecoder().decode(await readFile(path)))).data;
  const found = [file, file?.mcp].find((each) => each?.mcpServers ?? each?.servers);
  if (!found) throw new Error('it has no "mcpServers" or "servers" object');
  return {
    servers: { ...found.servers, ...found.mcpServers },
    inputs: Object.fromEntries(found.inputs.map((input) => [input.id, input.default])),
    workspaceFolder: workspaceOf(resolve(path)),
  };
}

async function parseJsonc(text: string): Promise<unknown> {
  const { parse, printParseErrorCode } = await import('jsonc-parser');
  const errors: ParseError[] = [];
  const value: unknown = parse(text, errors, { allowTrailingComma: true });
  const [first] = errors;
  if (!first) return value;
  const line = text.slice(0, first.offset).split('\n').length;
  throw new Error(`it is not JSON in UTF-8: ${printParseErrorCode(first.error)} on line ${line}`);
}

/** `app/.vscode/mcp.json` belongs to `app`. `~/.cursor/mcp.json` belongs to whichever project is open. */
function workspaceOf(path: string): string {
  const folder = dirname(path);
  return basename(folder).startsWith('.') && dirname(folder) !== homedir() ? dirname(folder) : process.cwd();
}
