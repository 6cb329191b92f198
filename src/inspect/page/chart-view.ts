import { drawChart } from './chart-drawing.ts';
import { isWithin } from './diagram.ts';
import type { Diagram } from './diagram.ts';
import { byId } from './dom.ts';
import { toneOf } from './format.ts';
import type { Timeline } from './timeline.ts';
import type { Step } from './turn.ts';

/** Each outranks those before it. */
const MARKS = ['', 'ahead', 'taken', 'current'] as const;
type Mark = (typeof MARKS)[number];

const moves = (step: Step): step is Step & { from: string } => step.from !== undefined && step.from !== step.to;

/** Lights the current state, the path so far and the path still to come. */
export function chartView(diagram: Diagram, timeline: Timeline): () => void {
  const [root, uncharted] = [byId<SVGElement>('chart'), byId('uncharted')];
  const { states, arrows } = drawChart(root, diagram);
  // As in the machine, the innermost state that handles the event takes it. A step of another version may have no arrow.
  const innermostFirst = diagram.arrows.toSorted((a, b) => b.from.length - a.from.length);
  function arrowOf(step: Step): SVGElement | undefined {
    if (!moves(step)) return undefined;
    const arrow = innermostFirst.find(
      ({ from, to, transitions }) =>
        to === step.to && isWithin(step.from, from) && transitions.some(({ event }) => event === step.event),
    );
    return arrow && arrows.get(arrow);
  }
  let drawn = '';

  return () => {
    const { turn, step: current } = timeline;
    const key = `${turn?.key} ${turn?.steps.length} ${current?.index}`;
    if (key === drawn) return;
    drawn = key;
    const marks = new Map<SVGElement | undefined, Mark>();
    for (const step of turn?.steps ?? []) {
      const mark = step === current ? 'current' : step.index < (current?.index ?? 0) ? 'taken' : 'ahead';
      for (const element of [states.get(step.to), arrowOf(step)])
        if (MARKS.indexOf(mark) > MARKS.indexOf(marks.get(element) ?? '')) marks.set(element, mark);
    }
    for (const element of [...states.values(), ...arrows.values()]) {
      const mark = marks.get(element) ?? '';
      if (element.dataset.mark !== mark) element.dataset.mark = mark;
    }
    // Arrows share stretches, so those that matter most are drawn last.
    for (const mark of MARKS.slice(1))
      for (const arrow of arrows.values()) if (marks.get(arrow) === mark) arrow.parentNode?.append(arrow);
    uncharted.hidden = !current || !moves(current) || arrowOf(current) !== undefined;
    root.setAttribute('class', current ? toneOf(current) : '');
    root.ariaLabel = current ? `The turn machine, in ${current.to}` : 'The turn machine';
  };
}
