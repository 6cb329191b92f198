/** A transcript as `useChat` holds it: each input is a message, and the rounds after it are the steps of one reply. */
import type { UIMessage } from 'ai';
import type { Content } from '../messages/blocks.ts';
import type { TranscriptEntry } from '../messages/transcript.ts';
import { awaitsHost, isUnderWay, partOf } from './calls.ts';

export type InputEntry = TranscriptEntry & { kind: 'input' };
export type RoundEntry = TranscriptEntry & { kind: 'round' };

/** A position alone would name another message after a rewind. */
export const idOf = ({ id, position, time }: InputEntry): string => id ?? `input-${position}-${time ?? 0}`;

export const replyId = (inputId = 'start'): string => `reply-${inputId}`;

export function toUIMessages(transcript: readonly TranscriptEntry[]): UIMessage[] {
  const messages: UIMessage[] = [];
  for (const [index, entry] of transcript.entries()) {
    const last = messages.at(-1);
    if (entry.kind === 'input') {
      // The running turn's reply needs its place, or the page would put it after the messages that wait for it.
      if (entry.state === 'waiting' && transcript[index - 1]?.state === 'stored' && last?.role === 'user')
        messages.push({ id: replyId(last.id), role: 'assistant', parts: [{ type: 'step-start' }] });
      messages.push({ id: idOf(entry), role: 'user', parts: entry.content.map(contentPart) });
      continue;
    }
    if (last?.role === 'assistant') last.parts.push(...stepOf(entry));
    else messages.push({ id: replyId(last?.id), role: 'assistant', parts: stepOf(entry) });
  }
  return messages;
}

function contentPart(block: Content): UIMessage['parts'][number] {
  if (block.type === 'text') return { type: 'text', text: block.text };
  const { mediaType, data } = block;
  const filename = block.type === 'file' ? block.name : undefined;
  return { type: 'file', mediaType, url: `data:${mediaType};base64,${data}`, filename };
}

function stepOf({ text, calls }: RoundEntry): UIMessage['parts'] {
  const waits = calls.some(awaitsHost);
  return [
    { type: 'step-start' },
    ...(text ? [{ type: 'text', text, state: 'done' } as const] : []),
    ...calls.map((call) => partOf(waits && isUnderWay(call) ? { ...call, status: 'held' } : call)),
  ];
}
