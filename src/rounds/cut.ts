import type { Message } from './messages.ts';
import { trackProviderCalls } from './replay.ts';
import { estimateTokens } from './size.ts';

/**
 * Where to cut so that what follows holds at most `share` of the whole, or else as little as possible. A cut falls only
 * between whole rounds, and always leaves a round or an input. 0 means that there is nothing to cut.
 */
export function cutPoint(messages: readonly Message[], share: number): number {
  const last = messages.findLastIndex(({ kind }) => kind === 'input' || kind === 'response');
  const providerCalls = new Set<string>();
  const sizes = messages.map((message) => estimateTokens([message]));
  let left = sizes.reduce((sum, size) => sum + size, 0);
  const keepTokens = left * share;
  let cut = 0;
  for (const [index, message] of messages.slice(0, last + 1).entries()) {
    if (message.kind === 'input' || message.kind === 'notice') providerCalls.clear();
    if (index > 0 && message.kind !== 'results' && providerCalls.size === 0) {
      cut = index;
      if (left <= keepTokens) break;
    }
    if (message.kind === 'response') trackProviderCalls(providerCalls, message.content);
    left -= sizes[index] ?? 0;
  }
  return cut;
}

/** As many of the messages as fit in `tokens`, in order. The newest are chosen first. */
export function newestWithin(messages: readonly Message[], tokens: number): Message[] {
  const kept: Message[] = [];
  let room = tokens;
  for (const message of messages.toReversed()) {
    const size = estimateTokens([message]);
    if (size > room) continue;
    room -= size;
    kept.push(message);
  }
  return kept.reverse();
}
