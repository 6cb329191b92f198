/**
 * Current models write their words between calls as thinking blocks. Where the request has asked for those and for no
 * reasoning, each is also stored as text, which is what gets published. The API is sent only the signed original.
 */
import type { ResponseBlock, TextBlock, ThinkingBlock } from '../../messages/blocks.ts';
import type { ResponseSink } from '../model.ts';

export const UPDATES_BETA = 'thinking-display-updates-2026-08-18';

/** The API's own words, in place of an update that the model didn't finish. */
const PLACEHOLDER = 'This part of the response was interrupted before it finished.';

/** It waits for the signature, because a server that only imitates the API sends its model's reasoning unsigned. */
export function publishUpdate(sink: ResponseSink, { thinking, signature }: ThinkingBlock): TextBlock | undefined {
  if (!signature || !thinking.trim() || thinking === PLACEHOLDER) return undefined;
  const copy = sink.open<TextBlock>({ type: 'text', text: '', extra: { isUpdate: true } });
  sink.append(copy, thinking);
  return copy;
}

/** A copy is sent, as plain text, only once its original has been left out. */
export function withUpdatesOnce(blocks: readonly ResponseBlock[]): ResponseBlock[] {
  return blocks.flatMap((block): ResponseBlock[] => {
    if (block.type !== 'text' || !block.extra?.isUpdate) return [block];
    const hasOriginal = blocks.some((each) => each.type === 'thinking' && each.thinking === block.text);
    return hasOriginal ? [] : [{ type: 'text', text: block.text }];
  });
}
