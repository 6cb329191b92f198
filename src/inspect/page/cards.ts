/** One card for each thing in a round. What is not yet known at the current step is shown faintly. */
import type { Arriving } from '../protocol.ts';
import { button, html, keyed } from './dom.ts';
import { outcomeOf, pill, titleOf, words } from './format.ts';
import type { Tone } from './format.ts';
import type { Call, Known, Round, Segment, Verdict } from './round.ts';
import type { Turn } from './turn.ts';

/** Gives the class of something that is still to come, or nothing. */
export type Fade = (known: Known) => string;

const ONE_LINE = 40;
const MAY_SCROLL = { characters: 250, lines: 8 };

const VERDICTS: Record<Verdict, [Tone, string]> = {
  asked: ['warn', 'approval asked'],
  started: ['busy', 'started'],
  finished: ['good', 'finished'],
  failed: ['bad', 'failed'],
  refused: ['warn', 'refused'],
  never_started: ['stop', 'never started'],
  interrupted: ['stop', 'interrupted'],
  unknown: ['bad', 'unknown'],
  late: ['quiet', 'late result'],
};

const DISPOSITIONS: Record<Segment['pieces'][number]['disposition'], Tone> = {
  published: 'good',
  private: 'quiet',
  held: 'warn',
  suppressed: 'stop',
  failed: 'bad',
};

export function callCard(call: Call, round: Round, fade: Fade, open: (turn: Turn) => void): HTMLElement {
  const { name = 'A call', parent, input, marked, verdicts, children } = call;
  const pills = verdicts.map((each) =>
    each.external ? pill('warn', 'answer asked', fade(each)) : pill(...VERDICTS[each.verdict], fade(each)),
  );
  const results = verdicts.map(
    (each) => each.result !== undefined && field(each.verdict === 'late' ? 'late' : 'result', each.result, fade(each)),
  );
  const card = html(
    'article',
    `card call ${fade(call)}`,
    html('header', '', html('code', 'name', name), marked && pill('warn', 'marked'), html('span', 'pills', ...pills)),
    parent !== undefined && field('made by', round.calls.get(parent)?.name ?? parent),
    input !== undefined &&
      field(marked ? 'raw text' : 'input', marked ? input || '(nothing)' : indented(input), 'arguments'),
    ...children.map((child) => childCard(child, open)),
    ...results,
  );
  card.title = call.id;
  return keyed(call.id, card);
}

/** A sub-agent's turn, with those of its own sub-agents inside it. */
function childCard(child: Turn, open: (turn: Turn) => void): HTMLElement {
  const link = button('link', `Open ${child.opening.agent}’s turn`, () => open(child));
  return html(
    'div',
    'child',
    html('header', '', link, pill(...outcomeOf(child))),
    words('p', 'facts', titleOf(child)),
    ...child.children.map((each) => childCard(each, open)),
  );
}

export function arrivingCard({ kind, name, text }: Arriving): HTMLElement {
  if (name !== undefined)
    return html(
      'article',
      'card arriving',
      html('header', '', html('code', 'name', name)),
      field('input', text, 'arguments'),
    );
  return html('article', `card arriving ${kind === 'thinking' ? kind : ''}`, passage('p', text));
}

export function decisionCard(decision: Round['decisions'][number], fade: Fade): HTMLElement {
  const { kind, text, guard } = decision;
  return html(
    'article',
    `card decision ${fade(decision)}`,
    html('header', '', pill('warn', kind), guard !== undefined && html('code', 'name', guard)),
    passage('p', text),
  );
}

export function segmentCard(segment: Segment, ended: boolean, fade: Fade): HTMLElement {
  const { text, pieces } = segment;
  const none = pieces.length === 0 && pill('quiet', ended ? 'not posted here' : 'pending');
  const whole = pieces.every((piece) => piece.text === text);
  const fateOf = (piece: Segment['pieces'][number]): HTMLElement =>
    pill(
      DISPOSITIONS[piece.disposition],
      piece.channel ? `${piece.disposition} to ${piece.channel}` : piece.disposition,
      fade(piece),
    );
  return html(
    'article',
    `card segment ${fade(segment)}`,
    html('div', 'said', passage('p', text), whole && html('span', 'pills', none, ...pieces.map(fateOf))),
    ...(whole ? [] : pieces).map((piece) => html('div', 'said piece', passage('p', piece.text), fateOf(piece))),
  );
}

export function noteCard(note: Round['notes'][number], fade: Fade): HTMLElement {
  const kind = note.type === 'thinking' ? note.type : note.kind;
  const source = note.type === 'message' ? [note.participant, note.channel].filter(Boolean).join(' in ') : '';
  return html(
    'article',
    `card ${kind} ${fade(note)}`,
    source !== '' && html('header', 'facts', source),
    passage('p', note.text),
  );
}

/** JSON is spread over lines only where that changes nothing else. Parsing would round a long number. */
export function indented(json: string): string {
  try {
    const value: unknown = JSON.parse(json);
    return json.length > ONE_LINE && JSON.stringify(value) === json ? JSON.stringify(value, null, 2) : json;
  } catch {
    // The recorder cut it short.
    return json;
  }
}

export function field(name: string, value: string, className = ''): HTMLElement {
  return keyed(name, html('div', `field ${className}`, html('span', 'facts', name), passage('pre', value)));
}

/** A text of any length. One that may need scrolling can take the focus, so that the keys scroll it. */
export function passage(tag: 'p' | 'pre', text: string): HTMLElement {
  const element = html(tag, 'text', text);
  if (text.length > MAY_SCROLL.characters || text.split('\n', MAY_SCROLL.lines).length === MAY_SCROLL.lines)
    element.tabIndex = 0;
  return element;
}
