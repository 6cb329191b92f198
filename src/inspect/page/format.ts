import { html } from './dom.ts';
import type { Step, Turn } from './turn.ts';

export type Tone = 'good' | 'warn' | 'stop' | 'bad' | 'busy' | 'quiet';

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

/** How a turn ended, or the state that it was last in. */
export function outcomePill({ steps, end }: Turn): HTMLElement {
  const last = steps.at(-1);
  const status = end?.status ?? (last?.ends && last.to);
  const reason = end?.stopReason ?? last?.ends;
  if (!status || !reason) return pill('busy', `in ${last?.to ?? 'the queue'}`);
  const usual = reason === 'end_turn' || reason === 'tool_ended';
  const tone = status === 'completed' && !usual ? 'warn' : (ENDS.get(status) ?? 'quiet');
  return pill(tone, reason === 'end_turn' || reason === 'error' ? status : reason);
}

export function counted(count: number, noun: string): string {
  return `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`;
}

export function duration(ms: number): string {
  if (ms < 1000) return `${ms} ms`;
  return ms < 100_000 ? `${(ms / 1000).toFixed(1)} s` : `${Math.round(ms / 60_000)} min`;
}

export function timeOfDay(at: number): string {
  return new Date(at).toTimeString().slice(0, 8);
}
