/** What the agent and the host are told about a turn's words. */
import { label } from '../messages/quote.ts';
import { PRIVATE_TARGET } from './envelopes.ts';
import type { Disposition, RoutingMode } from './route.ts';

/** How many pieces of a turn's words got each disposition, and the channels that confirmed a post. */
export interface Delivery extends Record<Disposition, number> {
  channels: string[];
}

export function noDelivery(): Delivery {
  return { published: 0, held: 0, private: 0, suppressed: 0, failed: 0, channels: [] };
}

const UNPUBLISHED = [
  ['held', 'held'],
  ['private', 'kept private'],
  ['suppressed', 'suppressed'],
  ['failed', 'failed'],
] as const;

/** Undefined when the turn had no words. */
export function receipt(delivery: Delivery): string | undefined {
  const counts = UNPUBLISHED.filter(([disposition]) => delivery[disposition] > 0).map(
    ([disposition, words]) => `${delivery[disposition]} plain-speech segment(s) ${words}`,
  );
  if (delivery.channels.length > 0) {
    return [`[delivered] plain speech → ${delivery.channels.map(label).join(', ')}`, ...counts].join(' · ');
  }
  return counts.length > 0 ? `[delivered] nothing — ${counts.join(' · ')}` : undefined;
}

/** `unrouted` holds each target that didn't resolve, and `''` for words that had none. */
export function routingNotice(routing: RoutingMode, unrouted: readonly string[]): string {
  const reasons = unrouted.map((target) =>
    target === '' ? 'they had no destination' : `${label(target)} is not a channel or person that you can reach`,
  );
  const prefix = routing === 'explicit' ? '>>' : '>>>';
  const advice =
    routing === 'locus'
      ? 'This turn began in no channel, so only a tool that sends a message can post.'
      : `To post them, write them again after a line that begins ${prefix}#channel or ${prefix}@person. To keep words to yourself, use ${prefix}${PRIVATE_TARGET}.`;
  return `[prose-routing] Some of your words were held, not posted: ${reasons.join('; ')}. ${advice}`;
}
