/** A recorded turn as a test: a plan of stepper steps is made from its records, tried, and printed. */
import { label } from '../../messages/quote.ts';
import type { RecordOf, TraceRecord } from '../trace.ts';
import { planOf } from './plan.ts';
import { printTest } from './print.ts';
import { isTooLongToTry, rehearse } from './rehearse.ts';
import { withDenials } from './setup.ts';

/** The text of a vitest file that replays one turn. */
export async function testOf(records: readonly TraceRecord[], name: string): Promise<string> {
  const turns = records.filter((record) => record.type === 'turn');
  const chosen = turnNamed(turns, name);
  // A resumed turn keeps its id, and is replayed from its first half on.
  const halves = turns.slice(0, turns.indexOf(chosen) + 1).filter(({ id }) => id === chosen.id);
  const plan = planOf(halves, records);
  if (isTooLongToTry(plan)) return printTest(plan, { tried: false });
  const departure = await rehearse(plan);
  const denying = { ...plan, setup: withDenials(plan.setup) };
  if (departure && !(await rehearse(denying))) return printTest(denying, { tried: true });
  return printTest(plan, { tried: true, departure });
}

/** Short numbers are places. An id is named by more of its start than any place has digits. */
const PLACE = /^\d{1,6}$/;

function turnNamed(turns: RecordOf<'turn'>[], name: string): RecordOf<'turn'> {
  const place = name === 'last' ? turns.length : PLACE.test(name) ? Number(name) : undefined;
  const named = turns.filter(({ id, turn }, index) =>
    place === undefined ? turn === name || (name !== '' && id.startsWith(name)) : index + 1 === place,
  );
  const chosen = named.at(-1);
  if (!chosen)
    throw new Error(
      `the trace has no turn ${label(name)}. Give the start of a turn's id, or its place among the trace's ${turns.length}, or last`,
    );
  if (named.some(({ id }) => id !== chosen.id)) throw new Error(`more than one turn's id starts with ${label(name)}`);
  return chosen;
}
