/** A call as the page has it: one part of a message, and the chunks that bring a part to that state. */
import type { ToolUIPart, UIMessageChunk } from 'ai';
import { textOf } from '../messages/blocks.ts';
import type { Content } from '../messages/blocks.ts';
import { parseJson } from '../messages/json.ts';
import { deniedRefusal } from '../messages/texts/refusals.ts';
import type { TranscriptCall } from '../messages/transcript.ts';

/** `held` is for a call that can't go on until another is decided. */
export type Call = Omit<TranscriptCall, 'status' | 'input'> & {
  status: TranscriptCall['status'] | 'held';
  input: unknown;
};

/** What the model read may quote whatever a tool threw, so the page is told only this. */
const ERRORS = {
  failed: 'It failed or was interrupted, and may have taken effect.',
  unknown: 'It was interrupted, and may have taken effect.',
  refused: 'It was not run.',
};

export const awaitsHost = ({ status }: Call): boolean => status === 'awaiting_approval' || status === 'awaiting_answer';
export const isUnderWay = ({ status }: Call): boolean => status === 'pending' || status === 'running';

/** `providerExecuted` tells `useChat` that a call is not the browser's to run or to report. */
export function partOf(call: Call): ToolUIPart {
  const { callId, name, input, status, content = '', parent } = call;
  const part = {
    type: `tool-${name}`,
    toolCallId: callId,
    input,
    providerExecuted: status !== 'awaiting_answer',
    ...(parent !== undefined && { toolMetadata: { parent } }),
  } as const;
  switch (status) {
    case 'pending':
    case 'running':
    case 'awaiting_answer':
      return { ...part, state: 'input-available' };
    case 'awaiting_approval':
      return { ...part, state: 'approval-requested', approval: { id: callId } };
    case 'held':
      // In any other state it would keep `useChat` from sending the decision. No call has this id, so it approves nothing.
      return {
        ...part,
        state: 'approval-responded',
        approval: { id: `${callId}:held`, approved: true, isAutomatic: true },
      };
    case 'finished':
      return { ...part, state: 'output-available', output: outputOf(content) };
    default:
      return status === 'refused' && textOf(content).startsWith(deniedRefusal(name, undefined).slice(0, -1))
        ? { ...part, state: 'output-denied', approval: { id: callId, approved: false } }
        : { ...part, state: 'output-error', errorText: ERRORS[status] };
  }
}

/** From what was stored, and not from what `run` returned, so that a reload shows the same and a redaction holds. */
function outputOf(content: string | Content[]): unknown {
  const [only, ...more] = typeof content === 'string' ? [{ type: 'text', text: content } as const] : content;
  if (only?.type !== 'text' || more.length > 0) return content;
  return (/^[[{]/.test(only.text) && parseJson(only.text)) || only.text;
}

/** `was` is the call's status on the page, if the page has it. */
export function chunksOf(call: Call, was: Call['status'] | undefined): UIMessageChunk[] {
  const part = partOf(call);
  const { toolCallId, input, providerExecuted, toolMetadata, approval } = part;
  const chunks: UIMessageChunk[] = [];
  if (was === 'awaiting_approval' && (call.status === 'running' || call.status === 'finished'))
    chunks.push({ type: 'tool-approval-response', approvalId: toolCallId, approved: true });
  if (was === undefined || was === 'pending' || part.state === 'input-available' || part.state === 'approval-requested')
    chunks.push({
      type: 'tool-input-available',
      toolCallId,
      toolName: call.name,
      input,
      providerExecuted,
      toolMetadata,
    });
  if (approval) {
    const { id: approvalId, approved, isAutomatic } = approval;
    chunks.push({ type: 'tool-approval-request', toolCallId, approvalId, isAutomatic });
    if (approved !== undefined) chunks.push({ type: 'tool-approval-response', approvalId, approved });
  }
  if (part.state === 'output-denied') chunks.push({ type: 'tool-output-denied', toolCallId });
  if (part.state === 'output-available')
    chunks.push({ type: 'tool-output-available', toolCallId, output: part.output, providerExecuted });
  if (part.state === 'output-error')
    chunks.push({ type: 'tool-output-error', toolCallId, errorText: part.errorText, providerExecuted });
  return chunks;
}
