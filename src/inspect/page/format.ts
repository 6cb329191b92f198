import { html } from './dom.ts';
import type { Step, Turn } from './turn.ts';
import { askedIn, isExternal } from './wait.ts';

export type Tone = 'good' | 'warn' | 'stop' | 'bad' | 'busy' | 'quiet';

const LONGEST_TITLE = 200;

const TONES: Record<NonNullable<Step['incident']>, Tone> = {
  stop: 'stop',
  'cut-off': 'warn',
  refusal: 'warn',
  retry: 'warn',
  limit: 'warn',
  recovery: 'warn',
  failure: 'bad',
};

const ENDS = new Map<string, Tone>([
  ['completed', 'good'],
  ['stopped', 'stop'],
  ['failed', 'bad'],
]);

export function toneOf({ incident, ends, to }: Step): Tone {
  return incident ? TONES[incident] : (ends && ENDS.get(to)) || 'busy';
}

export function pill(tone: Tone, text: string, more = ''): HTMLElement {
  return html('span', `pill ${tone} ${more}`, text);
}

/** How a turn ended, or what it is doing. */
export function outcomeOf(turn: Turn): [Tone, string] {
  const { steps, end, crashed, blocked } = turn;
  const last = steps.at(-1);
  const status = end?.status ?? (last?.ends && last.to);
  const reason = end?.stopReason ?? last?.ends;
  if (crashed) return ['bad', 'crashed'];
  if (blocked) return ['warn', askedIn(turn).every(isExternal) ? 'needs an answer' : 'needs approval'];
  if (!status || !reason) return ['busy', `in ${last?.to ?? 'the queue'}`];
  const usual = reason === 'end_turn' || reason === 'tool_ended';
  const tone = status === 'completed' && !usual ? 'warn' : (ENDS.get(status) ?? 'quiet');
  return [tone, reason === 'end_turn' || reason === 'error' ? status : reason];
}

export function titleOf({ cause, opening, steps }: Turn): string {
  if (cause) return cause.text.slice(0, LONGEST_TITLE);
  return steps.length > 1 ? `Turn ${opening.id.slice(0, 8)}` : 'Starting…';
}

/** Someone else's words, which run in their own direction and can't reorder what is around them. */
export function words<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  className: string,
  text: string,
): HTMLElementTagNameMap[Tag] {
  const element = html(tag, className, text);
  element.dir = 'auto';
  return element;
}

const GROUPED = new Intl.NumberFormat('en');

export const grouped = (count: number): string => GROUPED.format(count);

export function counted(count: number, noun: string): string {
  return `${grouped(count)} ${noun}${count === 1 ? '' : 's'}`;
}

export function duration(ms: number): string {
  if (ms < 1000) return `${Math.max(0, ms)} ms`;
  if (ms < 100_000) return `${(ms / 1000).toFixed(1)} s`;
  const minutes = Math.floor(ms / 60_000);
  if (minutes < 60) return `${minutes} min ${Math.floor(ms / 1000) % 60} s`;
  return `${grouped(Math.floor(minutes / 60))} h ${minutes % 60} min`;
}

/** In local time, such as `2027-01-04 19:37:47`. */
export function dateAndTime(at: number): string {
  const date = new Date(at);
  const day = [date.getFullYear(), date.getMonth() + 1, date.getDate()].map((each) => String(each).padStart(2, '0'));
  return `${day.join('-')} ${date.toTimeString().slice(0, 8)}`;
}
