/**
 * The one routing function. Two principles settle any doubt:
 * privacy follows intent, so a `skip` counts though it never ran;
 * duplicate prevention follows effect, so a `send` that never started holds nothing back.
 */
import { HIDDEN_NAME } from '../messages/markers.ts';
import { envelopesOf, PREFIXES, PRIVATE_TARGET } from './envelopes.ts';

/** What a tool means for the agent's words. */
export type Role = 'skip' | 'think' | 'send' | 'script';

/** How words find their channel: by where the turn began, by a prefix line, by either, or not at all. */
export type RoutingMode = 'locus' | 'explicit' | 'hybrid' | 'disabled';

/** What became of a piece of the agent's words. */
export type Disposition = 'published' | 'private' | 'held' | 'suppressed' | 'failed';

export interface RoutingPolicy {
  routing: RoutingMode;
  thinkText: 'public' | 'private';
  /** The channel that started the turn. */
  locus: string | undefined;
  /** False where words need no destination, because the host reads them from events or the result. */
  needsChannel: boolean;
  resolve(target: string): string | undefined;
}

/** Where unaddressed words go, after the turn's last prefix line. */
type Sticky = { channel: string } | { private: true } | { unknown: string };

/** What a turn's earlier rounds mean for its later ones. */
export interface RoutingState {
  sticky?: Sticky;
  /** The channels that sends have posted to, or `all` once one may have posted anywhere. */
  reached: string[] | 'all';
}

export interface SpokenRound {
  segments: string[];
  /** Its calls that have a role, those made by scripts included. `postedTo` is set only if a send succeeded. */
  calls: { role: Role; started: boolean; postedTo?: string }[];
  /** It was retried, refused by the provider, or dropped before it was decided. */
  discarded?: boolean;
  /** A message was steered in since the round before. */
  steered?: boolean;
}

/** A segment, or one envelope of it, and what is to become of it. */
export interface Piece {
  text: string;
  disposition: Disposition;
  channel?: string;
  /** Set on words held for want of a destination: the target that didn't resolve, or `''` if there was none. */
  unrouted?: string;
}

/** The roles whose calls must settle before a round's words can be routed. */
export function rolesThatDelayWords(routing: RoutingMode): Role[] {
  return routing === 'locus' || routing === 'hybrid' ? ['script', 'send'] : ['script'];
}

/** The roles whose calls make a round's words private. */
export function privateRoles(thinkText: RoutingPolicy['thinkText']): Role[] {
  return thinkText === 'private' ? ['skip', 'think'] : ['skip'];
}

/** The private role that a name which was cut short may have been about to call for. */
export function roleMeantBy(nameSoFar: string, tool: string, role: Role | undefined): Role | undefined {
  const counts = role === 'think' || (role === 'skip' && nameSoFar !== '');
  return counts && (nameSoFar === HIDDEN_NAME || tool.startsWith(nameSoFar)) ? role : undefined;
}

export function route(policy: RoutingPolicy, before: RoutingState, round: SpokenRound): [Piece[], RoutingState] {
  const state: RoutingState = { ...before, reached: reachedAfter(policy, before, round) };
  const whole = (disposition: Disposition): Piece[] =>
    round.segments.map((text) => ({ text: text.trim(), disposition }));
  if (policy.routing === 'disabled' || round.discarded) return [whole('suppressed'), state];
  if (isPrivate(policy, round)) return [whole('private'), state];

  const pieces: Piece[] = [];
  for (const segment of round.segments) {
    const envelopes =
      policy.routing === 'locus'
        ? [{ target: undefined, body: segment }]
        : envelopesOf(segment.trimStart(), PREFIXES[policy.routing]);
    for (const { target, body } of envelopes) {
      if (target !== undefined) state.sticky = stickyFor(policy, target);
      const text = body.trim();
      if (text) pieces.push(place(policy, state, text));
    }
  }
  return [pieces, state];
}

function isPrivate({ thinkText }: RoutingPolicy, { calls }: SpokenRound): boolean {
  return calls.some(({ role }) => privateRoles(thinkText).includes(role));
}

function reachedAfter(policy: RoutingPolicy, before: RoutingState, round: SpokenRound): RoutingState['reached'] {
  let reached = round.steered ? [] : before.reached;
  for (const { role, started, postedTo } of round.calls) {
    if (role !== 'send' || !started || policy.routing === 'explicit' || reached === 'all') continue;
    reached =
      postedTo === undefined ? 'all' : [...new Set(reached).add(policy.resolve(postedTo) ?? postedTo).add(postedTo)];
  }
  return reached;
}

function stickyFor(policy: RoutingPolicy, target: string): Sticky {
  if (target === PRIVATE_TARGET) return { private: true };
  const channel = policy.resolve(target);
  return channel === undefined ? { unknown: target } : { channel };
}

function place(policy: RoutingPolicy, { sticky, reached }: RoutingState, text: string): Piece {
  if (sticky && 'private' in sticky) return { text, disposition: 'private' };
  if (sticky && 'unknown' in sticky) return { text, disposition: 'held', unrouted: sticky.unknown };
  const explicit = policy.routing === 'explicit';
  const channel = sticky?.channel ?? (explicit ? undefined : policy.locus);
  if (channel === undefined) {
    if (policy.needsChannel) return { text, disposition: 'held', unrouted: '' };
    return { text, disposition: reached === 'all' ? 'held' : 'published' };
  }
  return { text, channel, disposition: reached === 'all' || reached.includes(channel) ? 'held' : 'published' };
}
