import type { Part } from '../parts.ts';
import { partsSent } from './sent-parts.ts';
import type { FactOf } from '../trace.ts';
import { decisionCard, field, indented, passage } from './cards.ts';
import { html, keyed } from './dom.ts';
import type { Child } from './dom.ts';
import { counted, grouped, pill, toneOf } from './format.ts';
import type { Round, RoundRequest } from './round.ts';
import type { Sections } from './sections.ts';
import type { Step, Turn } from './turn.ts';

/** A part, and its place in the request. */
type Placed = [place: number, part: Part | undefined];

const KINDS: Record<Part['kind'], string> = {
  tool: 'tool',
  system: 'system',
  input: 'user',
  notice: 'user · notice',
  words: 'assistant',
  thinking: 'assistant · thinking',
  call: 'assistant · call',
  result: 'user · result',
  error: 'user · error',
  other: 'assistant · provider’s block',
};

/** What the model was sent in a round, and how that differs from the request before it. */
export function requestView(turn: Turn, round: Round, sections: Sections): Child[] {
  const { request } = round;
  if (!request) return [heading(round), html('p', 'card', whyNoRequest(turn, round))];
  const parts = partsSent(request);
  const added = new Set<Part | undefined>(request.base === undefined ? [] : request.added);
  const card = ([place, part]: Placed): HTMLElement[] => [
    keyed(place, partCard(part, added.has(part))),
    ...(place + 1 === request.same
      ? [html('p', 'prefix', 'The cached prefix can end here: all before it is unchanged')]
      : []),
  ];
  const [tools, system, messages] = [[], [], []] as [Placed[], Placed[], Placed[]];
  for (const placed of parts.entries())
    (placed[1]?.kind === 'tool' ? tools : placed[1]?.kind === 'system' ? system : messages).push(placed);
  const removed = removedFrom(request, parts);
  const reasons = turn.steps.filter(
    (step) => step.round === round.previous && step.incident && step.to === 'restarting',
  );
  const firstChange = messages.findIndex(([place]) => place >= request.same);
  return [
    heading(round),
    sections.of('Tokens', round.usage, tokens),
    sections.of('What changed', [request], () => [
      html('p', 'card change', summary(request, parts.length, removed.length)),
      ...reasons.map(reasonCard),
      ...round.decisions.map((decision) => decisionCard(decision, () => '')),
    ]),
    sections.of('No longer sent', removed, (part) => partCard(part, false)),
    sections.of('Messages', messages, card, firstChange < 0 ? messages.length - 1 : firstChange),
    sections.of('System prompt', system, card),
    sections.of('Tools', tools, card),
  ];
}

function heading({ title, request }: Round): HTMLElement {
  const facts = request && html('span', 'facts', `${request.model} · ${request.provider}`);
  return html('header', 'round-heading', html('h2', '', title), facts);
}

function whyNoRequest({ opening }: Turn, { attempt }: Round): string {
  if (opening.recording === undefined) return 'This trace is from a version that recorded no requests.';
  return attempt === 0 ? 'No request has been made at this step.' : 'No request was made for this round.';
}

function removedFrom({ earlier }: RoundRequest, parts: (Part | undefined)[]): Part[] {
  const kept = new Set(parts);
  return partsSent(earlier).filter((part): part is Part => part !== undefined && !kept.has(part));
}

function summary({ base, same, added, earlier }: RoundRequest, parts: number, removed: number): string {
  if (base === undefined) return `${counted(parts, 'part')}, with no earlier request to compare them with.`;
  const gone = earlier ? `, ${grouped(removed)} no longer sent` : '';
  const start =
    same > 0
      ? `The first ${grouped(same)} are unchanged, so a cached prefix can end after them`
      : 'The first has changed, so nothing can come from a cache';
  return `${counted(parts, 'part')}: ${grouped(added.length)} new${gone}. ${start}.`;
}

function reasonCard(step: Step): HTMLElement {
  return html(
    'article',
    'card decision',
    html('header', '', pill(toneOf(step), step.incident ?? '')),
    passage('p', step.why),
  );
}

function tokens(usage: FactOf<'usage'>): HTMLElement {
  const counts = {
    'read from cache': usage.cacheReadTokens,
    'written to cache': usage.cacheWriteTokens,
    'other input': usage.inputTokens,
    output: usage.outputTokens,
  };
  const figures = Object.entries(counts).map(([name, count]) =>
    html('div', '', html('dt', 'facts', name), html('dd', '', grouped(count))),
  );
  const aside = usage.purpose !== 'turn' && html('header', 'facts', `A ${usage.purpose} after it, by ${usage.model}`);
  return html('article', 'card tokens', aside, html('dl', '', ...figures));
}

function partCard(part: Part | undefined, isNew: boolean): HTMLElement {
  if (!part) return html('p', 'card part missing', 'This part was recorded in a turn that has been left out.');
  const { kind, name, text, schema } = part;
  const label = html('span', 'facts', KINDS[kind]);
  return html(
    'article',
    `card part ${kind === 'thinking' ? kind : ''}`,
    html(
      'header',
      '',
      label,
      name !== undefined && html('code', 'name', name),
      isNew && html('span', 'pills', pill('good', 'new')),
    ),
    text === undefined
      ? html('p', 'missing', 'Not in this trace. Record with { system: true } to keep it.')
      : passage(kind === 'call' ? 'pre' : 'p', kind === 'call' ? indented(text) : text),
    schema !== undefined && field('schema', schema, 'arguments'),
  );
}
