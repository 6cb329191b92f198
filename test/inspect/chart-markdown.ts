/** Writes a chart as the Markdown that docs/reference/machine.md holds. */
import type { Chart, ChartTransition } from '../../src/inspect/chart.ts';

/** These only sort the arrows into three pictures. Whatever they don't name is a detour. */
const HOST_EVENTS = new Set(['stop', 'close', 'park', 'grace.elapsed']);
const FAILURES = new Set([
  'request.failed',
  'backoff.elapsed',
  'round.dropped',
  'store.lost',
  'diagnosed',
  'request.declined',
]);
const USUAL_GUARDS = new Set([undefined, 'hasCalls', 'lastCallSettled', 'sessionContinues', 'finalRound']);

export function chartMarkdown({ initial, transitions }: Chart): string {
  const moves = transitions.filter(({ from, to }) => from && to);
  const byHost = moves.filter(({ event }) => HOST_EVENTS.has(event));
  const others = moves.filter((move) => !byHost.includes(move));
  const usual = others.filter(({ event, guard }) => !FAILURES.has(event) && USUAL_GUARDS.has(guard));
  const detours = others.filter((move) => !usual.includes(move));
  const inFull = ({ event, guard }: ChartTransition): string => (guard ? `${event} [${guard}]` : event);
  return [
    '### The usual way',
    'Each arrow names its event, and then its guard in brackets.',
    diagram('TB', [`[*] --> ${id(initial)}`], usual, inFull),
    '### Cut-offs, refusals, retries and limits',
    'Each arrow names its guards, or its event where no guard held.',
    diagram('LR', [], detours, ({ event, guard }) => guard ?? event),
    '### Stops',
    diagram('LR', [], byHost, inFull),
    fromAnyState(transitions),
    '### The order of guards',
    'Where an event has several guards, the first that holds is taken.',
    guardOrder(transitions),
  ].join('\n\n');
}

const id = (state = ''): string => state.replaceAll('.', '_');

/** One arrow for each pair of states. */
function diagram(
  direction: string,
  opening: string[],
  transitions: ChartTransition[],
  label: (transition: ChartTransition) => string,
): string {
  const arrows = new Map<string, Set<string>>();
  for (const transition of transitions) {
    const arrow = `${id(transition.from)} --> ${id(transition.to)}`;
    arrows.set(arrow, (arrows.get(arrow) ?? new Set<string>()).add(label(transition)));
  }
  const nested = new Set(transitions.flatMap(({ from, to }) => [from, to]).filter((state) => state?.includes('.')));
  const lines = [
    `direction ${direction}`,
    ...[...nested].map((state) => `state "${state}" as ${id(state)}`),
    ...opening,
    ...[...arrows].map(([arrow, labels]) => `${arrow}: ${[...labels].join('<br>')}`),
  ];
  return ['```mermaid', 'stateDiagram-v2', ...lines.map((line) => `  ${line}`), '```'].join('\n');
}

const code = (name = ''): string => `\`${name}\``;

function fromAnyState(transitions: ChartTransition[]): string {
  const moves = transitions.filter(({ from, to }) => !from && to);
  const listed = moves.map(({ event, to }) => `${code(event)} leads to ${code(to)}`);
  return `In a state with no transition of its own for them, ${listed.join(' and ')}.`;
}

function guardOrder(transitions: ChartTransition[]): string {
  const guards = new Map<string, string[]>();
  for (const { from, event, guard } of transitions) {
    const cells = `${code(from)} | ${code(event)}`;
    if (guard) guards.set(cells, [...(guards.get(cells) ?? []), code(guard)]);
  }
  const rows = [...guards].flatMap(([cells, names]) => (names.length > 1 ? `| ${cells} | ${names.join(', ')} |` : []));
  return ['| State | Event | Guards |', '|---|---|---|', ...rows].join('\n');
}
