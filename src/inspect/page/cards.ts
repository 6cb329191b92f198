/** One card for each thing in a round. What is not yet known at the current step is shown faintly. */
import { html } from './dom.ts';
import { pill } from './format.ts';
import type { Tone } from './format.ts';
import type { Call, Known, Round, Segment, Verdict } from './round.ts';

/** Gives the class of something that is still to come, or nothing. */
export type Fade = (known: Known) => string;

const ONE_LINE = 40;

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

export function callCard(call: Call, round: Round, fade: Fade): HTMLElement {
  const { name = 'A call', parent, input, marked, verdicts } = call;
  const pills = verdicts.map((each) => pill(...VERDICTS[each.verdict], fade(each)));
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
    ...results,
  );
  card.title = call.id;
  return card;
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
    html('div', 'said', html('p', 'text', text), whole && html('span', 'pills', none, ...pieces.map(fateOf))),
    ...(whole ? [] : pieces).map((piece) => html('div', 'said piece', html('p', 'text', piece.text), fateOf(piece))),
  );
}

export function noteCard(note: Round['notes'][number], fade: Fade): HTMLElement {
  const kind = note.type === 'thinking' ? note.type : note.kind;
  const source = note.type === 'message' ? [note.participant, note.channel].filter(Boolean).join(' in ') : '';
  return html(
    'article',
    `card ${kind} ${fade(note)}`,
    source !== '' && html('header', 'facts', source),
    html('p', 'text', note.text),
  );
}

function indented(json: string): string {
  try {
    return json.length > ONE_LINE ? JSON.stringify(JSON.parse(json), null, 2) : json;
  } catch {
    // The recorder cut it short.
    return json;
  }
}

function field(name: string, value: string, className = ''): HTMLElement {
  return html('div', `field ${className}`, html('span', 'facts', name), html('pre', 'text', value));
}
