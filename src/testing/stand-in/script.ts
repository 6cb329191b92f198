import type { Usage } from '../../messages/draft.ts';
import type { JsonObject } from '../../messages/json.ts';

interface MayStayOpen {
  /** The block is never closed. Chat Completions closes no block, so there it changes nothing. */
  open?: boolean;
}

/** A call in a script, whole or broken. */
export interface ScriptedCall extends MayStayOpen {
  /** The tool's name. */
  call: string;
  input?: unknown;
  /** Raw argument text, sent in place of `input`. */
  arguments?: string;
  id?: string;
  /** Input carried by the event that starts the call. */
  startInput?: unknown;
}

type FullBlock =
  | (MayStayOpen & { text: string; phase?: 'commentary' | 'final_answer' })
  | (MayStayOpen & { thinking: string; signed?: boolean })
  | (MayStayOpen & { redacted: string | true })
  | (MayStayOpen & { native: JsonObject })
  | ScriptedCall;

/** A string is text. `redacted: true` is signed as thinking is. `native` is one of Anthropic's own blocks. */
export type ScriptedBlock = string | FullBlock;

/** One response, as plain data that any dialect can play. */
export interface ScriptedResponse {
  blocks?: readonly ScriptedBlock[];
  /** In Anthropic's words. Defaults to `tool_use` when there is a call, and otherwise `end_turn`. */
  stop?: string;
  usage?: Partial<Usage>;
  /** The id of the container that Anthropic's server calls run in. While one is unanswered, requests must name it. */
  container?: string;
  /** Code points in each delta. Defaults to 16. */
  deltaSize?: number;
  /** Sends an error event of this type after the blocks, and no stop reason. */
  error?: string | { type: string; message: string };
  /** Sends no stop reason: ends the stream, destroys the socket, or stays open in silence or with pings. */
  end?: 'close' | 'destroy' | 'hang' | 'ping';
  /** Sends deltas after the event that should have followed them. */
  outOfOrder?: boolean;
  /** Raw events, sent in place of everything built from `blocks`. A string is sent as the event's data. */
  chunks?: readonly (JsonObject | string)[];
  /** Answers with this HTTP status, and no stream. */
  status?: number;
  headers?: Record<string, string>;
  /** Goes with `status`. A string is sent as it is. Defaults to the dialect's error for that status. */
  body?: unknown;
}

/** A script with its defaults filled in, and cut at its first stop sequence. */
export interface Performance extends Pick<ScriptedResponse, 'outOfOrder' | 'container'> {
  blocks: FullBlock[];
  /** Absent from a response that breaks off. */
  stop: string | undefined;
  stopSequence: string | undefined;
  error: { type: string; message: string } | undefined;
  usage: Usage;
  deltasOf: (text: string) => string[];
}

export function perform(script: ScriptedResponse, stopSequences: readonly string[]): Performance {
  const written = (script.blocks ?? []).map((block) => (typeof block === 'string' ? { text: block } : block));
  const { blocks, stopSequence } = cutAtStopSequence(written, stopSequences);
  const usualStop = blocks.some((block) => 'call' in block) ? 'tool_use' : 'end_turn';
  const stop = stopSequence === undefined ? (script.stop ?? usualStop) : 'stop_sequence';
  const delta = new RegExp(`.{1,${script.deltaSize ?? 16}}`, 'gsu');
  return {
    blocks,
    stop: script.error || script.end ? undefined : stop,
    stopSequence,
    error: typeof script.error === 'string' ? { type: script.error, message: 'A scripted error.' } : script.error,
    outOfOrder: script.outOfOrder,
    container: script.container,
    usage: { inputTokens: 10, outputTokens: 20, cacheReadTokens: 0, cacheWriteTokens: 0, ...script.usage },
    deltasOf: (text) => text.match(delta) ?? [],
  };
}

function cutAtStopSequence(
  blocks: FullBlock[],
  sequences: readonly string[],
): { blocks: FullBlock[]; stopSequence?: string } {
  for (const [index, block] of blocks.entries()) {
    if (!('text' in block)) continue;
    const [first] = sequences
      .map((sequence) => ({ sequence, at: block.text.indexOf(sequence) }))
      .filter(({ at }) => at >= 0)
      .sort((a, b) => a.at - b.at);
    if (!first) continue;
    const kept = [...blocks.slice(0, index), { text: block.text.slice(0, first.at) }];
    return { blocks: kept, stopSequence: first.sequence };
  }
  return { blocks };
}

/** A call's argument text, or `undefined` when its script gives none. */
export function argumentsOf(call: ScriptedCall): string | undefined {
  return call.arguments ?? (call.input === undefined ? undefined : JSON.stringify(call.input));
}
