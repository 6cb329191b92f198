import { byId } from './dom.ts';
import type { Timeline } from './timeline.ts';
import type { Step } from './turn.ts';

const opensRound = (step: Step, previous: Step | undefined): boolean =>
  step.round !== previous?.round && step.attempt > 0;
const isIncident = (step: Step): boolean => step.incident !== undefined;

/** Joins the keys, buttons, slider and filter to the timeline. Returns the function that redraws them. */
export function controls(timeline: Timeline): () => void {
  const slider = byId<HTMLInputElement>('slider');
  const filter = byId<HTMLInputElement>('filter');
  const keys = new Map<string, () => void>([
    ['ArrowLeft', () => timeline.seek(-1)],
    ['ArrowRight', () => timeline.seek(1)],
    ['Shift+ArrowLeft', () => timeline.seek(-1, opensRound)],
    ['Shift+ArrowRight', () => timeline.seek(1, opensRound)],
    ['ArrowUp', () => timeline.moveTurn(-1)],
    ['ArrowDown', () => timeline.moveTurn(1)],
    ['Home', () => timeline.open(timeline.turn, 0)],
    ['End', () => timeline.open(timeline.turn, Infinity)],
    ['p', () => timeline.seek(-1, isIncident)],
    ['n', () => timeline.seek(1, isIncident)],
    ['f', () => timeline.follow(!timeline.following)],
    ['/', () => filter.focus()],
  ]);

  document.addEventListener('keydown', (event) => {
    const { key, shiftKey, ctrlKey, metaKey, altKey, target } = event;
    if (target === filter && (key === 'Enter' || key === 'Escape')) return filter.blur();
    if (target === filter || ctrlKey || metaKey || altKey) return;
    const act = (shiftKey && keys.get(`Shift+${key}`)) || keys.get(key);
    if (!act) return;
    event.preventDefault();
    act();
  });
  for (const element of document.querySelectorAll<HTMLElement>('button[data-key]'))
    element.addEventListener('click', () => keys.get(element.dataset.key ?? '')?.());
  slider.addEventListener('input', () => timeline.open(timeline.turn, slider.valueAsNumber));
  filter.addEventListener('input', () => timeline.filter(filter.value));

  return () => {
    const { turn, step, following } = timeline;
    const steps = turn?.steps.length ?? 0;
    slider.max = String(Math.max(0, steps - 1));
    slider.valueAsNumber = step?.index ?? 0;
    slider.disabled = !step;
    byId('position').textContent = step ? `Step ${step.index + 1} of ${steps}` : '';
    byId('follow').ariaPressed = String(following);
  };
}
