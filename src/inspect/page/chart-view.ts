import type { Chart } from '../chart.ts';
import { arrowKey, drawChart } from './chart-drawing.ts';
import { parentOf } from './chart-places.ts';
import { byId } from './dom.ts';
import { toneOf } from './format.ts';
import type { Timeline } from './timeline.ts';
import type { Step } from './turn.ts';

/** Each outranks those before it. */
const MARKS = ['', 'ahead', 'taken', 'current'] as const;
type Mark = (typeof MARKS)[number];

/** Lights the current state, the path so far and the path still to come. */
export function chartView(chart: Chart, timeline: Timeline): () => void {
  const root = byId<SVGElement>('chart');
  const { states, arrows } = drawChart(root, chart);
  const arrowOf = ({ from, to }: Step): SVGElement | undefined =>
    from === undefined || from === to
      ? undefined
      : (arrows.get(arrowKey(from, to)) ?? arrows.get(arrowKey(parentOf(from), to)) ?? arrows.get(arrowKey('', to)));
  let drawn = '';

  return () => {
    const { turn, step: current } = timeline;
    const key = `${turn?.number} ${turn?.steps.length} ${current?.index}`;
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
    root.setAttribute('class', current ? toneOf(current) : '');
    root.ariaLabel = current ? `The turn machine, in ${current.to}` : 'The turn machine';
  };
}
