/** The page: records go into a timeline, and every view is redrawn from it, at most once a frame. */
import type { About } from '../server.ts';
import { chartView } from './chart-view.ts';
import { controls } from './controls.ts';
import type { Diagram } from './diagram.ts';
import { byId } from './dom.ts';
import { getJson, pull } from './feed.ts';
import { roundView } from './round-view.ts';
import { stepList } from './step-list.ts';
import { Timeline } from './timeline.ts';
import { turnList } from './turn-list.ts';
import { turnView } from './turn-view.ts';
import { whyView } from './why-view.ts';

const [{ file }, diagram] = await Promise.all([getJson<About>('about'), getJson<Diagram>('diagram.json')]);
const timeline = new Timeline();
const views = [
  chartView(diagram, timeline),
  ...[controls, turnList, stepList, turnView, whyView, roundView].map((view) => view(timeline)),
];

let frame: number | undefined;
function redraw(): void {
  frame ??= requestAnimationFrame(() => {
    frame = undefined;
    for (const draw of views) draw();
  });
}
for (const type of ['keydown', 'mousedown', 'click', 'input']) document.addEventListener(type, redraw);

const [status, problem] = [byId('status'), byId('problem')];
let loaded = false;
await pull((batch) => {
  if (batch) timeline.take(batch);
  if (batch && !batch.more && !loaded) timeline.settle();
  loaded ||= batch?.more === false;
  const source = `${file ?? 'Live'}${timeline.partial ? ' (older turns left out)' : ''}`;
  status.textContent = batch ? (loaded ? source : 'Loading…') : 'Disconnected';
  status.className = !batch || batch.problem ? 'bad' : 'good';
  problem.textContent = batch?.problem ?? '';
  redraw();
});
