import { arrivingCard, callCard, decisionCard, noteCard, passage, segmentCard } from './cards.ts';
import type { Fade } from './cards.ts';
import { html } from './dom.ts';
import type { Child } from './dom.ts';
import { pill } from './format.ts';
import type { Call, Round } from './round.ts';
import type { Sections } from './sections.ts';
import type { Timeline } from './timeline.ts';
import type { Step, Turn } from './turn.ts';
import { askedIn } from './wait.ts';

const FATES = { stored: 'good', dropped: 'stop', retried: 'warn' } as const;

/** What happened in the round that a step belongs to. */
export function roundView(timeline: Timeline, turn: Turn, step: Step, sections: Sections): Child[] {
  const { round } = step;
  const latest = turn.steps.at(-1);
  const fade: Fade = ({ since }) => (since > step.index && step !== latest ? 'later' : '');
  const notes = (title: string, kind: string): Child =>
    sections.of(
      title,
      round.notes.filter((note) => (note.type === 'message' ? note.kind : note.type) === kind),
      (note) => noteCard(note, fade),
    );
  const isOpen = round === latest?.round;
  const asked = isOpen ? askedIn(turn) : [];
  const arriving = (isOpen && turn.running && timeline.now?.arriving[turn.key]) || [];
  const calls = [...round.calls.values()].filter((call) => !asked.includes(call));
  // A wait for the host stays in sight, whichever call the step is about.
  const focus = asked.length > 0 && step === latest ? undefined : step.call;
  const card = (call: Call): HTMLElement => {
    const element = callCard(call, round, fade, (child) => timeline.open(child));
    element.classList.toggle('focus', call.id === focus);
    return element;
  };
  return [
    heading(round, fade, arriving.length > 0),
    sections.of('Waiting for the host', asked, card),
    sections.of('Error', round.error === undefined ? [] : [round.error], (text) =>
      html('article', 'card error', passage('p', text)),
    ),
    sections.of('Arriving', arriving, arrivingCard),
    sections.of('Decisions', round.decisions, (decision) => decisionCard(decision, fade)),
    notes('Thinking', 'thinking'),
    sections.of('Words', round.segments, (segment) => segmentCard(segment, !turn.running, fade)),
    sections.of(
      'Calls',
      calls,
      card,
      calls.findIndex(({ id }) => id === focus),
    ),
    notes('Input, still in the queue', 'queued'),
    notes(round.attempt === 0 ? 'Input' : 'Steered in', 'input'),
    notes('The agent is told', 'notice'),
  ];
}

function heading({ title, response, fate, attempt }: Round, fade: Fade, arriving: boolean): HTMLElement {
  const none = arriving ? 'The response is arriving' : attempt > 0 && 'No whole response';
  const facts = response ? `${response.model} · ended with ${response.stop}` : none;
  return html(
    'header',
    'round-heading',
    html('h2', '', title),
    fate && pill(FATES[fate.word], fate.word, fade(fate)),
    facts && html('span', 'facts', facts),
  );
}
