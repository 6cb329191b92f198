import type { Message } from './messages.ts';
import { trackProviderCalls } from './replay.ts';
import { estimateTokens, weigh } from './size.ts';
import type { Measure } from './size.ts';

const isResponse = ({ kind }: Message): boolean => kind === 'response';

/** The first message that no response has followed. The model may have read none from there on. */
export function firstUnread(messages: readonly Message[]): number {
  return messages.findLastIndex(isResponse) + 1;
}

/**
 * Where to cut so that what follows holds at most `share` of the whole, or else as little as possible. A cut falls only
 * between whole rounds, and never past anything unread. 0 means that there is nothing to cut.
 */
export function cutPoint(messages: readonly Message[], share: number, measure: Measure): number {
  const providerCalls = new Set<string>();
  const sizes = messages.map((message) => weigh([message], measure));
  let left = sizes.reduce((sum, size) => sum + size, 0);
  const keep = left * share;
  let cut = 0;
  for (const [index, message] of messages.slice(0, firstUnread(messages) + 1).entries()) {
    if (message.kind === 'input' || message.kind === 'notice') providerCalls.clear();
    if (index > 0 && message.kind !== 'results' && providerCalls.size === 0) {
      cut = index;
      if (left <= keep) break;
    }
    if (message.kind === 'response') trackProviderCalls(providerCalls, message.content);
    left -= sizes[index] ?? 0;
  }
  return cut;
}

function inputsOf(messages: readonly Message[]): Message[] {
  return messages.filter(({ kind }) => kind === 'input');
}

/** How many inputs began a turn. Until its first response, that is not known. */
export function taskLength(turn: readonly Message[]): number | undefined {
  const response = turn.findIndex(isResponse);
  return response < 0 ? undefined : inputsOf(turn.slice(0, response)).length;
}

/** A turn's first `task` inputs, and as many of the rest as fit in `tokens`, the newest being chosen first. */
export function keptInputs(turn: readonly Message[], task = Infinity, tokens: number): Message[] {
  const inputs = inputsOf(turn);
  const steers: Message[] = [];
  let room = tokens;
  for (const steer of inputs.slice(task).reverse()) {
    const size = estimateTokens([steer]);
    if (size > room) continue;
    room -= size;
    steers.push(steer);
  }
  return [...inputs.slice(0, task), ...steers.reverse()];
}
