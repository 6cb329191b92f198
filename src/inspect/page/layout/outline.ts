import type { Chart } from '../../chart.ts';
import { ANY_STATE } from '../diagram.ts';
import type { Link } from '../diagram.ts';

/** The part that each state plays, which a layout engine can't tell. */
export interface Outline {
  links: Link[];
  /** The main path, from the initial state on. */
  main: string[];
  /** The states that lead back into the main path, with those that do so at once last. */
  detours: string[];
  /** The states from which there is no way back, each before those that it leads to. */
  endings: string[];
}

export function outlineOf(chart: Chart): Outline {
  const links = linksOf(chart);
  const names = chart.states.map(({ name }) => name);
  const targets = (state: string): string[] => links.filter(({ from }) => from === state).map(({ to }) => to);
  const reach = (state: string): string[] => {
    const found = new Set(targets(state));
    for (const each of found) for (const target of targets(each)) found.add(target);
    return [...found];
  };
  const returns = (next: string[], path: string[]): boolean => next.some((state) => path.includes(state));

  // The main path is the longest that takes states in the order that they are written, and stays in the turn's loop.
  // A state that can go straight back to an earlier one is a detour.
  const extend = (path: string[], last: string): string[] =>
    names
      .slice(names.indexOf(last) + 1)
      .filter((next) => targets(last).includes(next) && reach(next).includes(next) && !returns(targets(next), path))
      .map((next) => extend([...path, next], next))
      .reduce((best, each) => (each.length > best.length ? each : best), path);
  const main = extend([chart.initial], chart.initial);

  const others = names.filter((state) => !main.includes(state));
  const detours = others.filter((state) => returns(reach(state), main));
  const endings = others.filter((state) => !detours.includes(state));
  const anywhere = targets(ANY_STATE);
  const isImplied = ({ from, to }: Link): boolean =>
    anywhere.includes(to) && [...main.slice(0, -1), ...detours].includes(from);
  return {
    links: links.map((link) => ({ ...link, implied: isImplied(link) })),
    main,
    detours: detours.sort((a, b) => Number(returns(targets(a), main)) - Number(returns(targets(b), main))),
    endings: endings.sort((a, b) => reach(b).length - reach(a).length),
  };
}

function linksOf({ transitions }: Chart): Link[] {
  const links: Link[] = [];
  for (const transition of transitions) {
    const { from, to = from } = transition;
    const known = links.find((link) => link.from === from && link.to === to);
    if (known) known.transitions.push(transition);
    else if (to !== from) links.push({ from, to, transitions: [transition] });
  }
  return links;
}
