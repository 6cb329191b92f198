/** The page: records go into a timeline, and every view is redrawn from it, at most once a frame. */
import type { About } from '../protocol.ts';
import { address, goToAddress } from './address.ts';
import { chartView } from './chart-view.ts';
import { controls } from './controls.ts';
import { details } from './details.ts';
import type { Diagram } from './diagram.ts';
import { byId, update } from './dom.ts';
import { getJson, pull } from './feed.ts';
import type { Trouble } from './feed.ts';
import { queueView } from './queue-view.ts';
import { stepList } from './step-list.ts';
import { Timeline } from './timeline.ts';
import { turnList } from './turn-list.ts';
import { turnView } from './turn-view.ts';
import { whyView } from './why-view.ts';

const TICK_MS = 100;

const TROUBLES: Record<Trouble, string> = {
  unreachable: 'The viewer can’t be reached. What is on this page stays, and can be saved.',
  refused: 'The viewer has been started again, with a new address. What is on this page stays, and can be saved.',
};

const [{ file, header }, diagram] = await Promise.all([getJson<About>('about'), getJson<Diagram>('diagram.json')]);
const timeline = new Timeline();
const drawClocks = turnView(timeline);
const views = [
  chartView(diagram, timeline),
  controls(timeline, header),
  drawClocks,
  ...[queueView, turnList, stepList, whyView, details].map((view) => view(timeline)),
];

let frame: number | undefined;
function redraw(): void {
  frame ??= requestAnimationFrame(() => {
    frame = undefined;
    for (const draw of views) draw();
  });
}
for (const type of ['keydown', 'mousedown', 'click', 'input', 'wheel', 'focusin', 'selectionchange'])
  document.addEventListener(type, redraw, { passive: true });
setInterval(() => timeline.turn?.running && drawClocks(), TICK_MS);

/** Until every record is in, the address may name a turn that is still to come. */
function start(): void {
  goToAddress(timeline);
  views.push(address(timeline));
  addEventListener('hashchange', () => {
    goToAddress(timeline);
    redraw();
  });
}

function report(status: string, problem = ''): void {
  update(byId('status'), status);
  update(byId('problem'), problem || undefined);
  byId('status').className = problem ? 'bad' : 'good';
  redraw();
}

let loaded = false;
await pull((batch) => {
  if (typeof batch === 'string') {
    timeline.disconnect();
    return report('Disconnected', TROUBLES[batch]);
  }
  timeline.take(batch);
  if (!batch.more && !loaded) start();
  loaded ||= !batch.more;
  report(loaded ? `${file ?? 'Live'}${batch.trimmed ? ' (older turns left out)' : ''}` : 'Loading…', batch.problem);
});
