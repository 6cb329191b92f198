import { callCard, noteCard, segmentCard } from './cards.ts';
import type { Fade } from './cards.ts';
import { button, byId, html, redrawer } from './dom.ts';
import { pill } from './format.ts';
import type { Round } from './round.ts';
import type { Timeline } from './timeline.ts';
import type { Step, Turn } from './turn.ts';

/** A script can make any number of calls, so a section shows this many cards at a time. */
const PAGE = 20;

const FATES = { stored: 'good', dropped: 'stop', retried: 'warn' } as const;

/** The round that the current step belongs to. */
export function roundView(timeline: Timeline): () => void {
  const pane = byId('round');
  const redraw = redrawer(pane);
  /** The page that the reader turned to in each section, until the step changes. */
  const pages = new Map<string, number>();
  let shown: Step | undefined;

  function section<Item>(
    title: string,
    items: Item[],
    card: (item: Item) => HTMLElement,
    focus = 0,
  ): HTMLElement | undefined {
    if (items.length === 0) return undefined;
    const page = pages.get(title) ?? Math.floor(Math.max(0, focus) / PAGE);
    const [from, to] = [page * PAGE, Math.min(items.length, (page + 1) * PAGE)];
    const turnTo = (label: string, next: number): HTMLElement => button('link', label, () => pages.set(title, next));
    const pager =
      items.length > PAGE &&
      html(
        'span',
        'pager',
        from > 0 && turnTo('Earlier', page - 1),
        `${from + 1}–${to} of ${items.length}`,
        to < items.length && turnTo('Later', page + 1),
      );
    return html('section', '', html('h3', '', title, pager), ...items.slice(from, to).map(card));
  }

  function contents(turn: Turn, step: Step): (HTMLElement | undefined)[] {
    const { round } = step;
    const fade: Fade = ({ since }) => (since > step.index && step !== turn.steps.at(-1) ? 'later' : '');
    const notes = (title: string, kind: string): HTMLElement | undefined =>
      section(
        title,
        round.notes.filter((note) => (note.type === 'message' ? note.kind : note.type) === kind),
        (note) => noteCard(note, fade),
      );
    const calls = [...round.calls.values()];
    const focus = calls.findIndex(({ id }) => id === step.call);
    return [
      heading(round, fade),
      section('Error', round.error === undefined ? [] : [round.error], (text) => html('p', 'card error text', text)),
      notes('Thinking', 'thinking'),
      section('Words', round.segments, (segment) => segmentCard(segment, turn.end !== undefined, fade)),
      section(
        'Calls',
        calls,
        (call) => {
          const card = callCard(call, round, fade);
          card.classList.toggle('focus', call.id === step.call);
          return card;
        },
        focus,
      ),
      notes(round.attempt === 0 ? 'Input' : 'Steered in', 'input'),
      notes('The agent is told', 'notice'),
    ];
  }

  return () => {
    const { turn, step } = timeline;
    const moved = step !== shown;
    if (moved) pages.clear();
    if (step?.round !== shown?.round) pane.scrollTop = 0;
    shown = step;
    redraw(`${turn?.number} ${turn?.version} ${step?.index} ${JSON.stringify([...pages])}`, () =>
      turn && step ? contents(turn, step) : [],
    );
    if (moved) pane.querySelector('.focus')?.scrollIntoView({ block: 'nearest' });
  };
}

function heading({ title, response, fate, attempt }: Round, fade: Fade): HTMLElement {
  const facts = response ? `${response.model} · ended with ${response.stop}` : attempt > 0 && 'No whole response';
  return html(
    'header',
    'round-heading',
    html('h2', '', title),
    fate && pill(FATES[fate.word], fate.word, fade(fate)),
    facts && html('span', 'facts', facts),
  );
}
