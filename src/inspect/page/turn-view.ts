import { button, byId, html, keyed, update } from './dom.ts';
import type { Child } from './dom.ts';
import { copyTest } from './export.ts';
import { counted, duration, outcomeOf, pill, titleOf, toneOf, words } from './format.ts';
import type { Timeline } from './timeline.ts';
import type { Turn } from './turn.ts';
import { waitOf } from './wait.ts';

/** The current turn as a whole: where it stands now, and the ways to its key step and to the turns that it is tied to. */
export function turnView(timeline: Timeline): () => void {
  const [header, now] = [byId('turn'), byId('now')];
  return () => {
    const { turn, time } = timeline;
    update(header, ...(turn ? summary(turn, timeline) : []));
    now.className = turn ? `${outcomeOf(turn)[0]} ${turn.blocked ? 'blocked' : ''}` : '';
    update(now, ...(turn ? standing(turn, time) : []));
  };
}

function summary(turn: Turn, timeline: Timeline): Child[] {
  const { keyStep, opening, parent, earlier, later } = turn;
  const title = words('h2', 'title', titleOf(turn));
  title.title = `Turn ${opening.id}`;
  const link = (label: string, to: Turn | undefined, tone = ''): Child =>
    to &&
    keyed(
      label,
      button(`link ${tone}`, label, () => timeline.open(to, to === turn ? keyStep?.index : undefined)),
    );
  return [
    title,
    pill(...outcomeOf(turn)),
    html('span', 'facts', factsOf(turn, timeline.time)),
    button('copy', 'Copy as test', () => void copyTest(turn)),
    html(
      'div',
      'links',
      keyStep && link(`${keyStep.incident} at step ${keyStep.index + 1}`, turn, toneOf(keyStep)),
      link('Its first half', earlier),
      link('Where it was resumed', later),
      link('The turn that called it', parent),
    ),
  ];
}

function factsOf({ opening, steps, end, running }: Turn, time: number): string {
  const last = steps.at(-1);
  const facts = [
    last && counted(last.round.attempt, 'request'),
    end && counted(end.tokens, 'token'),
    last && duration((running ? time : last.at) - opening.at),
  ];
  return facts.filter(Boolean).join(' · ');
}

function standing(turn: Turn, time: number): Child[] {
  const wait = waitOf(turn);
  if (wait) return [html('span', 'wait', `Waiting ${wait.text}`), html('span', 'clock', duration(time - wait.since))];
  const { crashed, steps, end } = turn;
  const last = steps.at(-1);
  if (crashed) return [`Ended by a crash in ${last?.to}`];
  const [status, reason] = [end?.status ?? last?.to, end?.stopReason ?? last?.ends];
  return [`Ended as ${status}${reason === status ? '' : ` (${reason})`}`];
}
