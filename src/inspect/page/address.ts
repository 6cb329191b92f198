/** The reader's place, kept after the `#` so that a reload or another browser comes to the same one. */
import { say } from './messages.ts';
import type { Timeline } from './timeline.ts';

/** Browsers refuse to have the address changed much more often. */
const PAUSE_MS = 120;

export function goToAddress(timeline: Timeline): void {
  const fields = new URLSearchParams(location.hash.slice(1));
  timeline.filter(fields.get('filter') ?? '');
  timeline.view = fields.get('view') === 'request' ? 'request' : 'round';
  const key = fields.get('turn');
  const turn = key === null ? undefined : timeline.turns.get(key);
  const step = Number.parseInt(fields.get('step') ?? '', 10);
  if (turn) return timeline.open(turn, step > 0 ? step - 1 : undefined);
  if (key !== null) say('The turn in this address is no longer held.');
  timeline.settle();
}

/** Returns the function that brings the address up to date. A page that follows names no turn. */
export function address(timeline: Timeline): () => void {
  let pausing = false;
  function write(): void {
    const { turn, step, query, view, following } = timeline;
    const fields = new URLSearchParams({
      ...(!following && turn && step && { turn: turn.key, step: String(step.index + 1) }),
      ...(query && { filter: query }),
      ...(view !== 'round' && { view }),
    }).toString();
    if (pausing || fields === location.hash.slice(1)) return;
    history.replaceState(null, '', fields ? `#${fields}` : location.pathname);
    pausing = true;
    setTimeout(() => {
      pausing = false;
      write();
    }, PAUSE_MS);
  }
  return write;
}
