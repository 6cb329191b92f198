/** What the model reads of a script's run. */
import { RESPONSE_LIMITS } from '../messages/limits.ts';
import { label, quote } from '../messages/quote.ts';
import { MOST_VALUES } from '../tools/input-size.ts';
import { RESULT_CHARACTERS_PER_MB } from './messages.ts';
import type { Ending, ScriptLimits } from './messages.ts';
import type { ScriptCall, ScriptRun } from './run.ts';

const MOST_LISTED = 50;

const UNAWAITED = "The script returned before its calls ended. If code that it didn't await threw, that is not shown.";

const FATES: Record<ScriptCall['status'], string> = {
  finished: 'finished',
  failed: 'failed',
  refused: 'refused',
  open: 'cut short, and may have taken effect',
};

/** How it ended comes first, so that it is seen even if the output is too long to show at once. */
export function reportOf({ ending, output, outputCut, calls }: ScriptRun, limits: ScriptLimits): string {
  const troubled = ending.how !== 'returned' || calls.some(({ status }) => status !== 'finished');
  const notes = [
    noteOn(ending, limits),
    troubled && calls.length > 0 && `Its calls, in order: ${listed(calls)}.`,
    outputCut && `Its output was cut at ${limits.outputCharacters} characters.`,
  ].filter(Boolean);
  const printed = output.replace(/\n$/, '');
  return [notes.length > 0 && `[${notes.join(' ')}]`, printed].filter(Boolean).join('\n');
}

function noteOn(ending: Ending, { timeMs, memoryMb, calls }: ScriptLimits): string | undefined {
  switch (ending.how) {
    case 'returned':
      // QuickJS doesn't tell its host of a rejection that nothing handles.
      return ending.early ? UNAWAITED : undefined;
    case 'threw':
      return `The script threw ${quote(ending.error, 2000)}.`;
    case 'broke':
      return `The sandbox failed: ${quote(ending.error, 2000)}.`;
    case 'stuck':
      return 'The script was ended: it awaited a promise that nothing could settle.';
    case 'limit': {
      const limit = {
        time: `${timeMs} ms of running time`,
        memory: `${memoryMb} MB of memory`,
        calls: `${calls} tool calls`,
        arguments: `${RESPONSE_LIMITS.characters} characters of tool arguments`,
        values: `${MOST_VALUES} values in one call's arguments`,
        results: `${memoryMb * RESULT_CHARACTERS_PER_MB} characters of tool results`,
      }[ending.limit];
      return `The script was ended at its limit of ${limit}.`;
    }
  }
}

/** Calls in a row that went alike are counted together. */
function listed(calls: readonly ScriptCall[]): string {
  const runs: (ScriptCall & { count: number })[] = [];
  for (const call of calls) {
    const last = runs.at(-1);
    if (last?.name === call.name && last.status === call.status) last.count++;
    else runs.push({ ...call, count: 1 });
  }
  const lines = runs.map(
    ({ name, status, count }) => `${label(name)}${count > 1 ? ` ×${count}` : ''} ${FATES[status]}`,
  );
  const earlier = runs.slice(0, -MOST_LISTED).reduce((sum, { count }) => sum + count, 0);
  return [...(earlier > 0 ? [`${earlier} earlier ones`] : []), ...lines.slice(-MOST_LISTED)].join('; ');
}
