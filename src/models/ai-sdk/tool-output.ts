import { toBase64 } from '../../platform/base64.ts';
import { toolResult } from '../../tools/outcome.ts';

type Bytes = string | Uint8Array | ArrayBuffer;

interface Part {
  type: string;
  text?: string;
  data?: string | { type: string; data?: Bytes; text?: string };
  mediaType?: string;
  filename?: string;
}

/** What a tool's `toModelOutput` returns. */
export type ToolOutput =
  | { type: 'text' | 'json' | 'error-text' | 'error-json'; value: unknown }
  | { type: 'execution-denied'; reason?: string }
  | { type: 'content'; value: Part[] };

/** The same as what a `run` returns. */
export function resultOf(output: ToolOutput): unknown {
  if (output.type === 'content') return output.value.map(blockOf);
  if (output.type === 'execution-denied') return toolResult(output.reason ?? 'The call was denied.', { isError: true });
  return toolResult(output.value, { isError: output.type.startsWith('error') });
}

function blockOf({ type, text, data: given, mediaType = '', filename: name }: Part): object {
  const { data, text: inline = text } = typeof given === 'object' ? given : { data: given };
  if (inline !== undefined) return { type: 'text', text: inline };
  // Nothing is fetched on a tool's behalf.
  if (data === undefined) return { type: 'text', text: `[A part of type ${type} was left out: it holds no data.]` };
  const base64 = typeof data === 'string' ? data : toBase64(new Uint8Array(data));
  return { type: 'file', mediaType, data: base64, name };
}
