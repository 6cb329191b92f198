import { button, byId, html, redrawer } from './dom.ts';
import { counted, duration, outcomePill, toneOf } from './format.ts';
import type { Timeline } from './timeline.ts';
import { titleOf } from './turn-list.ts';
import type { Turn } from './turn.ts';

/** The current turn as a whole, with a way back to the step that most needs explaining. */
export function turnView(timeline: Timeline): () => void {
  const redraw = redrawer(byId('turn'));
  return () => {
    const { turn } = timeline;
    redraw(`${turn?.number} ${turn?.version}`, () => {
      if (!turn) return [];
      const { keyStep, opening } = turn;
      const title = html('h2', 'title', titleOf(turn));
      title.title = `Turn ${opening.id}`;
      const link =
        keyStep &&
        button(`link ${toneOf(keyStep)}`, `${keyStep.incident} at step ${keyStep.index + 1}`, () =>
          timeline.open(turn),
        );
      return [title, outcomePill(turn), html('span', 'facts', factsOf(turn)), link];
    });
  };
}

function factsOf({ opening, steps, end }: Turn): string {
  const last = steps.at(-1);
  const facts = [
    last && counted(last.round.attempt, 'request'),
    end && counted(end.tokens, 'token'),
    last && duration(last.at - opening.at),
  ];
  return facts.filter(Boolean).join(' · ');
}
