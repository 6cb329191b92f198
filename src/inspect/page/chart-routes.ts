/** Finds each arrow the cheapest way along the grid. Arrows to the same state may join; others may only cross. */
import type { Box, Places } from './chart-places.ts';

export interface Point {
  x: number;
  y: number;
}

/** A point, and the way that an arrow is going there: an index into `WAYS`. */
interface Heading extends Point {
  way: number;
}

interface Trail extends Heading {
  previous?: Trail;
  arrived?: boolean;
}

const WAYS = [
  [1, 0],
  [0, 1],
  [-1, 0],
  [0, -1],
] as const;

const COST = { step: 3, joined: 1, bend: 36, crossing: 16, frame: 40, offCentre: 6 };
/** How far an arrow runs straight at each end. */
const STUB = 2;

export class Router {
  readonly #places: Places;
  readonly #blocked = new Set<number>();
  /** The target of the arrow that has each heading. */
  readonly #taken = new Map<number, string>();

  constructor(places: Places) {
    this.#places = places;
    for (const { x, y, width, height } of places.states.values()) {
      for (let column = x - 1; column <= x + width + 1; column++)
        for (let row = y - 1; row <= y + height + 1; row++) this.#blocked.add(this.#key({ x: column, y: row, way: 0 }));
    }
    for (const [name, box] of places.groups)
      for (const { port } of portsOf(box)) this.#taken.set(this.#key(turned(port, 1)), name);
  }

  /** The points of an arrow, from its tail to its head. Empty if there is no way through. */
  route(source: Box, target: Box, name: string): Point[] {
    const queue: Trail[][] = [];
    const offer = (cost: number, trail: Trail): unknown => Number.isFinite(cost) && (queue[cost] ??= []).push(trail);
    const stub = (cost: number, from: Trail, arrived: boolean): void => {
      let trail = from;
      cost += this.#cost(from, name);
      for (let length = 0; length < STUB; length++) cost += this.#cost((trail = ahead(trail)), name);
      offer(cost, { ...trail, arrived });
    };
    for (const { port, offCentre } of portsOf(source)) stub(offCentre * COST.offCentre, port, false);
    const goals = new Map(
      portsOf(target).map(({ port, offCentre }) => [
        this.#key(turned(ahead(port, STUB), 2)),
        offCentre * COST.offCentre,
      ]),
    );

    const seen = new Set<number>();
    for (let cost = 0; cost < queue.length; cost++) {
      for (const trail of queue[cost] ?? []) {
        if (trail.arrived) return this.#claim(trail, name);
        const key = this.#key(trail);
        if (seen.has(key)) continue;
        seen.add(key);
        const goal = goals.get(key);
        if (goal !== undefined) stub(cost + goal, trail, true);
        for (const next of [ahead(trail), turned(trail, 1), turned(trail, 3)]) {
          if (this.#isFree(next)) offer(cost + this.#cost(next, name) + (next.way === trail.way ? 0 : COST.bend), next);
        }
      }
    }
    return [];
  }

  #key({ x, y, way }: Heading): number {
    return (y * (this.#places.width + 1) + x) * 4 + way;
  }

  #isFree({ x, y }: Point): boolean {
    const { width, height } = this.#places;
    return x > 0 && y > 0 && x < width && y < height && !this.#blocked.has(this.#key({ x, y, way: 0 }));
  }

  #cost({ x, y, way }: Heading, name: string): number {
    const [along, right, against, left] = [0, 1, 2, 3].map((turns) =>
      this.#taken.get(this.#key({ x, y, way: (way + turns) % 4 })),
    );
    if (against !== undefined || (along ?? name) !== name) return Infinity;
    if (along === name) return COST.joined;
    const crossed = right ?? left ?? name;
    if (crossed === name) return COST.step;
    return COST.step + (this.#places.groups.has(crossed) ? COST.frame : COST.crossing);
  }

  #claim(end: Trail, name: string): Point[] {
    const corners: Point[] = [end];
    for (let trail: Trail | undefined = end; trail; trail = trail.previous) {
      this.#taken.set(this.#key(trail), name);
      if (trail.previous?.way !== trail.way) corners.unshift(trail);
    }
    return corners.map(({ x, y }) => ({ x, y }));
  }
}

function ahead(from: Trail, cells = 1): Trail {
  const [dx, dy] = WAYS[from.way] ?? WAYS[0];
  return { x: from.x + dx * cells, y: from.y + dy * cells, way: from.way, previous: from };
}

function turned(from: Trail, quarters: number): Trail {
  return { x: from.x, y: from.y, way: (from.way + quarters) % 4, previous: from };
}

/** The points of a box's sides, each heading outwards. */
function portsOf({ x, y, width, height }: Box): { port: Heading; offCentre: number }[] {
  const side = (length: number, at: (offset: number) => Heading): ReturnType<typeof portsOf> =>
    Array.from({ length: length - 1 }, (_, index) => ({
      port: at(index + 1),
      offCentre: Math.floor(Math.abs(index + 1 - length / 2)),
    }));
  return [
    ...side(height, (offset) => ({ x: x + width, y: y + offset, way: 0 })),
    ...side(width, (offset) => ({ x: x + offset, y: y + height, way: 1 })),
    ...side(height, (offset) => ({ x, y: y + offset, way: 2 })),
    ...side(width, (offset) => ({ x: x + offset, y, way: 3 })),
  ];
}
