import { byId, html, keyed, update } from './dom.ts';
import { requestView } from './request-view.ts';
import { roundView } from './round-view.ts';
import { Sections } from './sections.ts';
import type { Timeline } from './timeline.ts';
import type { Step, Turn } from './turn.ts';

/** The pane that shows the current step's round, from one side or the other. */
export function details(timeline: Timeline): () => void {
  const pane = byId('round');
  const sections = new Sections();
  let drawn: { page?: string; key?: string; step?: Step } = {};

  // Following would take away what the reader has begun to read.
  const stay = (): void => timeline.follow(false);
  pane.addEventListener('wheel', stay, { passive: true });
  pane.addEventListener('focusin', stay);
  document.addEventListener('selectionchange', () => {
    const selection = getSelection();
    if (selection && !selection.isCollapsed && pane.contains(selection.anchorNode)) stay();
  });

  return () => {
    const { turn, step, view, now } = timeline;
    if (!turn || !step) {
      drawn = {};
      return update(pane);
    }
    const page = `${turn.key} ${step.attempt} ${view}`;
    const moved = step !== drawn.step;
    if (page !== drawn.page || (moved && view === 'round')) sections.reset();
    if (page !== drawn.page) pane.scrollTop = 0;
    const key = JSON.stringify([page, step.index, versionOf(turn), sections.key, now?.arriving[turn.key]]);
    if (key === drawn.key) return;
    drawn = { page, key, step };
    const contents =
      view === 'round' ? roundView(timeline, turn, step, sections) : requestView(turn, step.round, sections);
    update(pane, keyed(page, html('div', '', ...contents)));
    if (moved) reveal(pane, pane.querySelector('.focus'));
    if (timeline.following) {
      for (const text of pane.querySelectorAll('.arriving .text')) text.scrollTop = text.scrollHeight;
      if (turn.blocked) pane.scrollTop = 0;
    }
  };
}

/** A sub-agent shows inside its parent's round. */
const versionOf = ({ version, children }: Turn): number =>
  children.reduce((sum, each) => sum + versionOf(each), version);

/** `scrollIntoView` would move a narrow window's whole page too. */
function reveal(pane: HTMLElement, card: Element | null): void {
  if (!card) return;
  const [outer, inner] = [pane.getBoundingClientRect(), card.getBoundingClientRect()];
  pane.scrollTop += Math.min(inner.top - outer.top, Math.max(0, inner.bottom - outer.bottom));
}
