/** What a reader may see of a conversation. The history holds more: thinking, notices and private words. */
import { callsOf, segmentsOf, textOf } from './blocks.ts';
import type { Content, ToolCall, ToolResult } from './blocks.ts';
import type { JsonObject } from './json.ts';
import type { Message, ResponseMessage } from './messages.ts';

/** One call, as a reader may see it. */
export interface TranscriptCall {
  callId: string;
  name: string;
  input: JsonObject;
  /** The first four are only in an open round. `unknown` started, and was never heard back from. */
  status:
    | 'pending'
    | 'awaiting_approval'
    | 'awaiting_answer'
    | 'running'
    | 'finished'
    | 'failed'
    | 'refused'
    | 'unknown';
  content?: string | Content[];
  /** The call that made it, when the model didn't. Such calls are listed only while they wait for the host. */
  parent?: string;
}

/** A round's published words, and those of its calls that are not private. */
export interface ShownRound {
  text: string;
  calls: TranscriptCall[];
}

/** `position` is its place in the history, or the place that it expects. `time` is in milliseconds since 1970. */
export type TranscriptEntry = { position: number; time: number | undefined } & (
  | {
      kind: 'input';
      state: 'stored' | 'waiting';
      content: Content[];
      participant?: string;
      channel?: string;
      id?: string;
    }
  | ({ kind: 'round'; state: 'stored' | 'open' | 'dropped' } & ShownRound)
);

/** Whether a tool's calls may be shown. Undefined for a tool that the agent doesn't have. */
export type IsPublic = (tool: string) => boolean | undefined;

export function shownCall(
  { id, name, input }: ToolCall,
  result: Pick<ToolResult, 'content' | 'isError' | 'refused'>,
): TranscriptCall {
  const status = result.refused ? 'refused' : result.isError ? 'failed' : 'finished';
  return { callId: id, name, input, status, content: result.content };
}

export function wholeText({ content }: Pick<ResponseMessage, 'content'>): string {
  return segmentsOf(content)
    .map((segment) => segment.trim())
    .join('\n\n');
}

/** A line that may have addressed the words after it, in any routing mode. */
const PREFIX_LINE = /^\s*>>/m;

/**
 * By position, each round as a reader may see it. A response that doesn't say what was published is shown only where
 * nothing could have kept it back. `mayHold` says whether a round with these calls may do so to the rest of its turn.
 */
export function shownRounds(
  messages: readonly Message[],
  isPublic: IsPublic,
  mayHold = (_calls: ToolCall[]): boolean => false,
): Map<number, ShownRound> {
  const rounds = new Map<number, ShownRound>();
  let inDoubt = false;
  for (const [index, message] of messages.entries()) {
    const next = messages[index + 1];
    // An envelope's target holds for the rest of its turn, and a structured answer is no speech.
    if (message.kind === 'input') inDoubt &&= messages[index - 1]?.kind === 'results';
    if (message.kind === 'notice') inDoubt ||= textOf(message.content).startsWith('[output]');
    if (message.kind === 'notice' && message.shown) rounds.set(index, message.shown);
    if (message.kind !== 'response') continue;

    const { published, privateCalls } = message;
    const calls = callsOf(message.content);
    const open = calls.filter(({ id, name }) =>
      published === undefined ? isPublic(name) : !privateCalls?.includes(id),
    );
    const whole = wholeText(message);
    inDoubt ||= published === undefined && (PREFIX_LINE.test(whole) || mayHold(calls));
    const wasCut = next?.kind === 'notice' && textOf(next.content).startsWith('[tool-boundary]');
    const guessed = inDoubt || wasCut || open.length < calls.length ? '' : whole;
    const results = new Map(next?.kind === 'results' ? next.content.map((result) => [result.toolUseId, result]) : []);
    rounds.set(index, {
      text: published === true ? whole : (published ?? guessed),
      calls: open.map((call) => shownCall(call, results.get(call.id) ?? { content: '', isError: true })),
    });
  }
  return rounds;
}
