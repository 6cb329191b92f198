import { createUIMessageStreamResponse } from 'ai';
import type { UIMessageChunk } from 'ai';
import { nextTask } from '../platform/tasks.ts';

/** Below the minute after which proxies commonly cut a silent connection. */
const KEEP_ALIVE_MS = 15_000;

/**
 * Answers with the chunks that `produce` writes. `left` aborts if the reader goes. Deltas that the reader has not yet
 * asked for are joined, so a slow one holds nothing up and costs no more than the text.
 */
export function streamOf(
  produce: (write: (chunk: UIMessageChunk) => void, left: AbortSignal) => Promise<void>,
): Response {
  const leaving = new AbortController();
  let unread: UIMessageChunk[] = [];
  let ended = false;
  let wake: (() => void) | undefined;

  function write(chunk: UIMessageChunk): void {
    const last = unread.at(-1);
    if (chunk.type === 'text-delta' && last?.type === 'text-delta') last.delta += chunk.delta;
    else if (
      chunk.type === 'tool-input-delta' &&
      last?.type === 'tool-input-delta' &&
      last.toolCallId === chunk.toolCallId
    )
      last.inputTextDelta += chunk.inputTextDelta;
    else unread.push(chunk);
    wake?.();
  }

  const stream = new ReadableStream<UIMessageChunk>(
    {
      start() {
        void produce(write, leaving.signal).finally(() => ((ended = true), wake?.()));
      },
      async pull(controller) {
        if (unread.length === 0 && !ended) await new Promise<void>((resolve) => (wake = resolve));
        wake = undefined;
        // All the deltas of one packet from the model go out as one.
        await nextTask();
        if (leaving.signal.aborted) return;
        for (const chunk of unread) controller.enqueue(chunk);
        unread = [];
        if (ended) controller.close();
      },
      cancel: () => leaving.abort(),
    },
    { highWaterMark: 0 },
  );
  return createUIMessageStreamResponse({ stream, keepAliveMs: KEEP_ALIVE_MS });
}
