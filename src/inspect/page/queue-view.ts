import type { Queue } from '../protocol.ts';
import { byId, html, update } from './dom.ts';
import { grouped, pill, words } from './format.ts';
import type { Timeline } from './timeline.ts';

const MOST_QUEUES = 20;

/** Each busy agent's state on the queue chart, and the messages and steers that wait in it. */
export function queueView(timeline: Timeline): () => void {
  const pane = byId('queues');
  return () => {
    const queues = (timeline.now?.queues ?? []).toSorted((a, b) => b.count - a.count);
    update(pane, ...queues.slice(0, MOST_QUEUES).map(queueCard), more(queues.length - MOST_QUEUES));
  };
}

function queueCard({ agent, state, waiting, count }: Queue): HTMLElement {
  return html(
    'div',
    'queue',
    html('header', '', words('span', 'title', `${agent}’s queue`), html('code', '', state)),
    ...waiting.map(({ steer, text }) =>
      html('p', 'waiting', pill('quiet', steer ? 'steer' : 'queued'), words('span', 'title', text)),
    ),
    more(count - waiting.length),
  );
}

const more = (count: number): HTMLElement | false => count > 0 && html('p', 'facts', `and ${grouped(count)} more`);
