import { copyData } from '../messages/data.ts';
import { hookFailedText } from '../messages/texts/results.ts';
import { outcomeOf, valueOf } from './outcome.ts';
import type { Outcome } from './outcome.ts';

/** A result, and the value that it was made from. */
export interface Returned {
  outcome: Outcome;
  output?: unknown;
}

/** A result as the host's hook leaves it. Only its content can change. Never rejects. */
export async function reviewed(
  name: string,
  { outcome, output }: Returned,
  review: (result: Pick<Outcome, 'content'> & { isError: boolean }) => unknown,
  onError: (error: unknown) => void,
): Promise<Returned> {
  try {
    const replacement = await review({ content: copyData(outcome.content), isError: outcome.isError === true });
    if (replacement === undefined) return { outcome, output };
    return { outcome: { ...outcome, content: outcomeOf(replacement).content }, output: valueOf(replacement) };
  } catch (error) {
    onError(error);
    return { outcome: { ...outcome, content: hookFailedText(name) } };
  }
}
