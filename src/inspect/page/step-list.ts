import { byId, html } from './dom.ts';
import { counted, duration, toneOf } from './format.ts';
import { Round } from './round.ts';
import type { Timeline } from './timeline.ts';
import type { Step } from './turn.ts';
import { windowList } from './window-list.ts';

/** The current turn's steps, under a heading for each round. */
export function stepList(timeline: Timeline): () => void {
  return windowList<Step | Round>(byId('steps'), {
    rowHeight: 28,
    items: () => timeline.turn?.rows ?? [],
    current: () => timeline.step,
    key: (item) => `${timeline.turn?.key}.${item instanceof Round ? `${item.attempt} ${summary(item)}` : item.index}`,
    choose(item) {
      const { turn } = timeline;
      timeline.open(
        turn,
        item instanceof Round ? turn?.steps.findLast(({ round }) => round === item)?.index : item.index,
      );
    },
    row(item) {
      if (item instanceof Round) return html('div', 'heading', item.title, html('span', 'facts', summary(item)));
      const { event, guard, from, to, incident, ends, at, round, call } = item;
      return html(
        'div',
        `step ${toneOf(item)} ${incident || ends ? 'notable' : ''} ${from === to ? 'stays' : ''}`,
        html(
          'span',
          'names',
          html('span', 'to', from === to ? event : to),
          html('code', 'cause', from === to ? round.calls.get(call ?? '')?.name : (guard ?? event)),
        ),
        html('span', 'facts', duration(at - (timeline.turn?.opening.at ?? at))),
      );
    },
  });
}

function summary({ calls, fate }: Round): string {
  return [calls.size > 0 && counted(calls.size, 'call'), fate?.word].filter(Boolean).join(' · ');
}
