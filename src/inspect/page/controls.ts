import { byId } from './dom.ts';
import { saveTrace } from './export.ts';
import { say } from './messages.ts';
import type { Timeline } from './timeline.ts';
import type { Step } from './turn.ts';

const opensRound = (step: Step, previous: Step | undefined): boolean =>
  step.round !== previous?.round && step.attempt > 0;
const isIncident = (step: Step): boolean => step.incident !== undefined;

/** In the round's pane these are the browser's. */
const SCROLLING = ['ArrowUp', 'ArrowDown', 'Home', 'End'];

/** Joins the keys, buttons, slider and filter to the timeline. Returns the function that redraws them. */
export function controls(timeline: Timeline, header: string): () => void {
  const slider = byId<HTMLInputElement>('slider');
  const filter = byId<HTMLInputElement>('filter');
  const withSystem = byId<HTMLLabelElement>('with-system');
  const views = document.querySelectorAll<HTMLElement>('button[data-view]');
  const keys = new Map<string, () => unknown>([
    ['ArrowLeft', () => timeline.seek(-1)],
    ['ArrowRight', () => timeline.seek(1)],
    ['Shift+ArrowLeft', () => timeline.seek(-1, opensRound)],
    ['Shift+ArrowRight', () => timeline.seek(1, opensRound)],
    ['ArrowUp', () => timeline.moveTurn(-1)],
    ['ArrowDown', () => timeline.moveTurn(1)],
    ['Home', () => timeline.open(timeline.turn, 0)],
    ['End', () => timeline.open(timeline.turn, Infinity)],
    ['p', () => timeline.seek(-1, isIncident) || say('There is no earlier incident.')],
    ['n', () => timeline.seek(1, isIncident) || say('There is no later incident.')],
    ['f', () => timeline.follow(!timeline.following)],
    ['r', () => (timeline.view = timeline.view === 'round' ? 'request' : 'round')],
    ['/', () => filter.focus()],
  ]);

  document.addEventListener('keydown', (event) => {
    const { key, shiftKey, ctrlKey, metaKey, altKey } = event;
    const target = event.target as HTMLElement;
    if (target === filter && key === 'Escape') timeline.filter('');
    if (key === 'Escape' || (target === filter && key === 'Enter')) return target.blur();
    if (target === filter || ctrlKey || metaKey || altKey) return;
    if (target.closest('#round') && (SCROLLING.includes(key) || (target.matches('.text') && key.startsWith('Arrow'))))
      return;
    const act = (shiftKey && keys.get(`Shift+${key}`)) || keys.get(key);
    if (!act) return;
    event.preventDefault();
    act();
  });
  for (const element of document.querySelectorAll<HTMLElement>('button[data-key]'))
    element.addEventListener('click', () => keys.get(element.dataset.key ?? '')?.());
  for (const element of views)
    element.addEventListener('click', () => (timeline.view = element.dataset.view as Timeline['view']));
  slider.addEventListener('input', () => timeline.open(timeline.turn, slider.valueAsNumber));
  filter.addEventListener('input', () => timeline.filter(filter.value));
  byId('save').addEventListener('click', () =>
    saveTrace(header, timeline.turns.records, (withSystem.control as HTMLInputElement).checked),
  );

  return () => {
    const { turn, step, following, query, view, turns } = timeline;
    const steps = turn?.steps.length ?? 0;
    slider.max = String(Math.max(0, steps - 1));
    slider.valueAsNumber = step?.index ?? 0;
    slider.disabled = !step;
    if (filter.value !== query) filter.value = query;
    byId('position').textContent = step ? `Step ${step.index + 1} of ${steps}` : '';
    byId('follow').ariaPressed = String(following);
    for (const element of views) element.ariaPressed = String(element.dataset.view === view);
    withSystem.hidden = !turns.hasSystemPrompt;
  };
}
