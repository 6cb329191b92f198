/** A chart as the build lays it out and the page draws it. Lengths are in pixels. */
import type { ChartTransition } from '../chart.ts';

export interface Point {
  x: number;
  y: number;
}

export interface Box extends Point {
  name: string;
  width: number;
  height: number;
}

export interface State extends Box {
  final: boolean;
  transitions: ChartTransition[];
}

/** Every transition from one state to another. */
export interface Link {
  from: string;
  to: string;
  transitions: ChartTransition[];
  /** The arrow from any state says as much, so this one is drawn only for a turn that takes it. */
  implied?: boolean;
}

export interface Arrow extends Link {
  /** From its tail to its head. */
  points: Point[];
}

export interface Diagram {
  width: number;
  height: number;
  /** The states that hold others, outermost first. */
  groups: Box[];
  states: State[];
  arrows: Arrow[];
}

/** The machine itself, whose transitions any state may take. */
export const ANY_STATE = '';

export const parentOf = (state: string): string => state.split('.').slice(0, -1).join('.');

export const labelOf = (state: string): string => state.split('.').at(-1) || 'any state';

export const isWithin = (state: string, outer: string): boolean =>
  outer === ANY_STATE || state === outer || state.startsWith(`${outer}.`);
