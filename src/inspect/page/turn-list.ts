import { byId, html } from './dom.ts';
import { outcomePill, timeOfDay, toneOf } from './format.ts';
import type { Timeline } from './timeline.ts';
import type { Turn } from './turn.ts';
import { windowList } from './window-list.ts';

const LONGEST_TITLE = 200;

export function titleOf({ cause, opening, steps }: Turn): string {
  if (cause) return cause.text.slice(0, LONGEST_TITLE);
  return steps.length > 1 ? `Turn ${opening.id.slice(0, 8)}` : 'Starting…';
}

export function turnList(timeline: Timeline): () => void {
  const count = byId('turn-count');
  const draw = windowList(byId('turns'), {
    rowHeight: 50,
    items: () => timeline.shown,
    current: () => timeline.turn,
    key: ({ number, version }) => `${number}.${version}`,
    choose: (turn) => timeline.open(turn),
    row(turn) {
      const { opening, keyStep } = turn;
      return html(
        'div',
        'turn',
        html('span', 'title', titleOf(turn)),
        outcomePill(turn),
        html('span', 'facts', `${timeOfDay(opening.at)} · ${opening.agent}`),
        keyStep && html('code', `cause ${toneOf(keyStep)}`, keyStep.guard ?? keyStep.event),
      );
    },
  });
  return () => {
    const { shown, total } = timeline;
    count.textContent = (shown.length === total ? [total] : [shown.length, total])
      .map((n) => n.toLocaleString('en'))
      .join(' of ');
    draw();
  };
}
