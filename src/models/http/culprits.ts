/** Errors point at a place in the request as it was sent. This finds what the engine knows that place as. */
import { isJsonObject, type JsonObject } from '../../messages/json.ts';
import type { Culprits, ModelError } from '../model-error.ts';

const MEDIA_PATH = /\bmessages\.\d+\.content\.\d+(?:(?:\.tool_result)?\.content\.\d+)?/g;
/** Gemini's tools are all declarations of its first one. */
const TOOL_INDEX = /\btools[.[](?:\d+\]\.function_declarations\[)?(\d+)/g;
const TOOL_NAME = /\bfunction '([\w-]+)'/g;

/** `request` gives the request's body, and is called only for an error that points into it. */
export function culpritsOf({ failure, detail = '' }: ModelError, request: () => unknown): Culprits | undefined {
  if (failure !== 'media_rejected' && failure !== 'tool_rejected') return undefined;
  const body = request();
  if (failure === 'media_rejected') {
    const media = mediaNamed(detail, body);
    return media.length > 0 ? { media } : undefined;
  }
  const tools = toolsNamed(detail, body);
  return tools.length > 0 ? { tools } : undefined;
}

function mediaNamed(detail: string, body: unknown): number[] {
  const named = new Set(detail.match(MEDIA_PATH)?.map((path) => path.replace('.tool_result', '')));
  const paths = listIn(body, 'messages').flatMap((message, at) => mediaPaths(message, `messages.${at}`));
  return paths.flatMap((path, index) => (named.has(path) ? index : []));
}

function mediaPaths(holder: JsonObject, path: string): string[] {
  if (holder.type === 'image' || holder.type === 'document') return [path];
  return listIn(holder, 'content').flatMap((block, at) => mediaPaths(block, `${path}.content.${at}`));
}

function toolsNamed(detail: string, body: unknown): string[] {
  const tools = listIn(body, 'tools');
  const sent = tools[0]?.functionDeclarations ? listIn(tools[0], 'functionDeclarations') : tools;
  const names = sent.map((tool) => String((isJsonObject(tool.function) ? tool.function : tool).name));
  const named = new Set([
    ...Array.from(detail.matchAll(TOOL_INDEX), ([, index]) => names[Number(index)]),
    ...Array.from(detail.matchAll(TOOL_NAME), ([, name]) => name),
  ]);
  return names.filter((name) => named.has(name));
}

function listIn(holder: unknown, field: string): JsonObject[] {
  const list = isJsonObject(holder) ? holder[field] : undefined;
  return Array.isArray(list) ? list.filter(isJsonObject) : [];
}
