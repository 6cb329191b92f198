import { segmentsOf } from '../messages/blocks.ts';
import type { ResponseBlock } from '../messages/blocks.ts';
import { parseJson } from '../messages/json.ts';
import { inexactPaths } from '../messages/markers.ts';
import { messageOf } from '../messages/quote.ts';
import { droppedKeys } from '../tools/dropped-keys.ts';
import type { Checked, CompiledSchema } from '../tools/schema.ts';

/** Models fence JSON out of habit, whatever they are asked. */
const FENCED = /^```(?:json)?\s([^]*)```$/i;

/** Reads a response's last words as the JSON that the host asked for. It parses strictly, and never rejects. */
export async function readAnswer(blocks: readonly ResponseBlock[], schema: CompiledSchema): Promise<Checked> {
  const words = segmentsOf(blocks).at(-1)?.trim() ?? '';
  const text = FENCED.exec(words)?.[1] ?? words;
  const value = parseJson(text);
  if (value === undefined)
    return { problems: [{ path: '', message: 'it is not one JSON value with nothing around it' }] };
  try {
    const problems = inexactPaths(value, text).map((path) => ({ path, message: 'too large to hold exactly' }));
    const checked = problems.length > 0 ? { problems } : await schema.check(parseJson(text));
    if (checked.problems) return checked;
    const dropped = droppedKeys(value, checked.value, schema.json).map(({ path }) => ({
      path,
      message: 'the schema has no such key',
    }));
    return dropped.length > 0 ? { problems: dropped } : checked;
  } catch (error) {
    return { problems: [{ path: '', message: messageOf(error) }] };
  }
}
