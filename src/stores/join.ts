import type { Joined, JoinOptions } from './shared.ts';

/** What a line of living places becomes when `place` joins it. */
export function joined(places: readonly string[], place: string, ifBusy: JoinOptions['ifBusy'] = 'wait'): Joined {
  const [first = place, ...rest] = places;
  if (first === place) return { places: [place, ...rest] };
  if (ifBusy === 'takeOver') return { places: [place, ...rest.filter((other) => other !== place)], displaced: true };
  return { places: ifBusy === 'reject' || rest.includes(place) ? [...places] : [...places, place] };
}
