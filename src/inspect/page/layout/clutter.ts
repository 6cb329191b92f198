import type { Arrow, Diagram, Point } from '../diagram.ts';

/** Each as the length of line that is as bad. A pixel on the longer side makes all the text smaller. */
const COST = { bend: 40, crossing: 100, size: 20 };

type Stretch = [Point, Point];

/** How hard a diagram is to read, to compare it with others of the same chart. */
export function clutterOf({ width, height, arrows }: Diagram): number {
  const stretches = arrows.flatMap(stretchesOf);
  const length = stretches.reduce((sum, [a, b]) => sum + Math.hypot(a.x - b.x, a.y - b.y), 0);
  // Arrows that have joined cross another in one place.
  const crossings = new Set(
    stretches.flatMap(([a, b]) =>
      stretches.filter(([c, d]) => between(c.x, a.x, b.x) && between(a.y, c.y, d.y)).map(([c]) => `${c.x} ${a.y}`),
    ),
  );
  return length + COST.bend * stretches.length + COST.crossing * crossings.size + COST.size * Math.max(width, height);
}

function stretchesOf({ points }: Arrow): Stretch[] {
  return points.slice(1).map((point, index) => [points[index] ?? point, point]);
}

const between = (value: number, a: number, b: number): boolean => (value - a) * (value - b) < 0;
