import { access } from 'node:fs/promises';
import { pathToFileURL } from 'node:url';
import type { Mcp } from '../mcp/index.ts';
import { isJsonObject } from '../messages/json.ts';
import { label, messageOf, quote } from '../messages/quote.ts';
import type { Tools } from '../tools/toolbox.ts';

const MCP_CLIENT = '@modelcontextprotocol/client';
const LONGEST_INSTRUCTIONS = 20_000;

/** The tools themselves are checked when the agent is created. */
export function loadTools(file: string): Promise<Tools> {
  return naming(`--tools ${file}`, async () => {
    await access(file);
    const { default: tools } = (await import(pathToFileURL(file).href)) as { default?: unknown };
    if (!isJsonObject(tools)) throw new Error('expected its default export to be an object of tools by name');
    return tools as Tools;
  });
}

export function loadMcp(file: string): Promise<Mcp> {
  return naming(`--mcp ${file}`, async () => {
    const { connectMcp } = await import('../mcp/index.ts').catch((error: unknown) => {
      throw messageOf(error).includes(`'${MCP_CLIENT}'`) ? new Error(`first run: npm install ${MCP_CLIENT}`) : error;
    });
    return connectMcp(file, { needsApproval: true });
  });
}

/** The user's own prompt, then what each server says of itself, quoted so that it can't pose as the user. */
export function systemPrompt(system: string | undefined, connected: readonly Mcp[]): string | undefined {
  const notes = connected
    .flatMap(({ instructions }) => Object.entries(instructions))
    .map(
      ([server, text]) =>
        `The MCP server ${label(server)} says this about using its tools: ${quote(text, LONGEST_INSTRUCTIONS)}`,
    );
  return [system, ...notes].filter(Boolean).join('\n\n') || undefined;
}

async function naming<Value>(flag: string, load: () => Promise<Value>): Promise<Value> {
  try {
    return await load();
  } catch (error) {
    throw new Error(`${flag}: ${messageOf(error).replace(/^connectMcp: /, '')}`, { cause: error });
  }
}
