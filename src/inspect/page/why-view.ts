import { byId, html, update } from './dom.ts';
import { pill, toneOf } from './format.ts';
import type { Timeline } from './timeline.ts';
import type { Step } from './turn.ts';

/** The current step: its transition, the sentence on why it was taken, and the guards that were tried. */
export function whyView(timeline: Timeline): () => void {
  const card = byId('why');
  return () => {
    const { step, turns } = timeline;
    card.className = step ? toneOf(step) : 'quiet';
    const none = turns.size > 0 ? 'No turn matches the filter.' : 'No turns yet. Each one appears here as it starts.';
    update(card, ...(step ? [transition(step), sentence(step), guards(step)] : [html('p', 'sentence', none)]));
  };
}

function transition(step: Step): HTMLElement {
  const { from, to, event, incident } = step;
  const moved = from !== undefined && from !== to;
  return html(
    'div',
    'transition',
    incident && pill(toneOf(step), incident, 'solid'),
    moved ? html('code', '', from) : 'in',
    moved && '→',
    html('code', '', to),
    'on',
    html('code', '', event),
  );
}

function sentence({ why, guard }: Step): HTMLElement {
  const named = guard !== undefined && why.startsWith(guard);
  return html('p', 'sentence', named && html('code', '', guard), named ? why.slice(guard.length) : why);
}

function guards({ guard, passed = [] }: Step): HTMLElement | undefined {
  if (passed.length === 0) return undefined;
  const tried = passed.map((name) => html('code', 'passed', name));
  return html('div', 'guards', ...tried, html('code', 'held', guard ?? 'otherwise'));
}
