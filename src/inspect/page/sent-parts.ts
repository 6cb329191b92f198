/** Reads back what a request held, from the changes that a trace has of it and of those before it. */
import type { Part } from '../parts.ts';
import type { FactOf } from '../trace.ts';

export interface Request extends Pick<FactOf<'request'>, 'same' | 'rest'> {
  /** Absent if it had none, or if that request's turn has been left out. */
  earlier: Request | undefined;
  added: Part[];
}

/** A part is undefined if it was first sent in a turn that has been left out. */
export function partsSent(request: Request | undefined): (Part | undefined)[] {
  const chain: Request[] = [];
  for (let each = request; each; each = each.earlier) chain.push(each);
  const parts: (Part | undefined)[] = [];
  for (const { same, rest, added } of chain.reverse()) {
    let taken = 0;
    const tail = rest.flatMap((run) =>
      typeof run === 'number'
        ? added.slice(taken, (taken += run))
        : Array.from({ length: run[1] }, (_, index) => parts[run[0] + index]),
    );
    parts.length = same;
    for (const part of tail) parts.push(part);
  }
  return Array.from(parts);
}
