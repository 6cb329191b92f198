import type { UIMessageChunk } from 'ai';
import { nextTask } from '../platform/tasks.ts';

/** Below the minute after which proxies commonly cut a silent connection. */
const KEEP_ALIVE_MS = 15_000;

const HEADERS = {
  'content-type': 'text/event-stream',
  'cache-control': 'no-cache',
  connection: 'keep-alive',
  'x-vercel-ai-ui-message-stream': 'v1',
  'x-accel-buffering': 'no',
};

const encoder = new TextEncoder();

/**
 * Answers with the chunks that `produce` writes, as server-sent events. `left` aborts if the reader goes. Deltas that
 * the reader has not yet asked for are joined, so a slow one holds nothing up and costs no more than the text.
 *
 * All that is unread goes out as one piece. The AI SDK's own encoder takes each chunk through four streams.
 */
export function streamOf(
  produce: (write: (chunk: UIMessageChunk) => void, left: AbortSignal) => Promise<void>,
): Response {
  const leaving = new AbortController();
  const unread: UIMessageChunk[] = [];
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

  const stream = new ReadableStream<Uint8Array>(
    {
      start() {
        const keepAlive = setInterval(() => wake?.(), KEEP_ALIVE_MS);
        void produce(write, leaving.signal).finally(() => {
          clearInterval(keepAlive);
          ended = true;
          wake?.();
        });
      },
      async pull(controller) {
        if (unread.length === 0 && !ended) await new Promise<void>((resolve) => (wake = resolve));
        wake = undefined;
        // All the deltas of one packet from the model go out as one.
        await nextTask();
        if (leaving.signal.aborted) return;
        const events = unread.splice(0).map((chunk) => `data: ${JSON.stringify(chunk)}\n\n`);
        if (ended) events.push('data: [DONE]\n\n');
        controller.enqueue(encoder.encode(events.join('') || ': keep-alive\n\n'));
        if (ended) controller.close();
      },
      cancel: () => leaving.abort(),
    },
    { highWaterMark: 0 },
  );
  return new Response(stream, { headers: HEADERS });
}
