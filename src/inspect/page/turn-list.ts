import { byId, html, update } from './dom.ts';
import { dateAndTime, grouped, outcomeOf, pill, titleOf, toneOf, words } from './format.ts';
import type { Timeline } from './timeline.ts';
import { windowList } from './window-list.ts';

export function turnList(timeline: Timeline): () => void {
  const count = byId('turn-count');
  const draw = windowList(byId('turns'), {
    rowHeight: 62,
    items: () => timeline.shown,
    current: () => timeline.turn,
    key: ({ key, version, blocked, depth }) => `${key} ${version} ${blocked} ${depth}`,
    choose: (turn) => timeline.open(turn),
    row(turn) {
      const { opening, keyStep, depth, earlier } = turn;
      const row = html(
        'div',
        `turn ${depth > 0 ? 'nested' : ''}`,
        words('span', 'title', titleOf(turn)),
        pill(...outcomeOf(turn)),
        html('span', 'facts', `${dateAndTime(opening.at)} · ${opening.agent}${earlier ? ' · resumed' : ''}`),
        keyStep && html('code', `cause ${toneOf(keyStep)}`, keyStep.guard ?? keyStep.event),
      );
      row.style.setProperty('--depth', String(depth));
      return row;
    },
  });
  return () => {
    const { shown, turns } = timeline;
    update(count, (shown.length === turns.size ? [turns.size] : [shown.length, turns.size]).map(grouped).join(' of '));
    draw();
  };
}
