/** What the model reads when a call started but has no ordinary result to show. */
import { clip, label, quote } from '../quote.ts';

export const NO_OUTPUT = '(no output)';

export const WITHHELD_RESULT = 'Tool result withheld by the guard. The tool has already executed.';

/** The name of the built-in tool that reads a result past the inline cap. */
export const READ_RESULT = 'read_result';

export function threwText(tool: string, error: string): string {
  return `${label(tool)} failed, and may have taken effect. Its error: ${quote(error, 8000)}`;
}

export function opaqueText(key: string, kind: string): string {
  const what = `${key ? quote(key, 100) : 'it'} is an instance of ${clip(kind, 100)}`;
  return `The call may have taken effect, but its result can't be shown: ${what}. A tool must await or read such a value, and return text or JSON.`;
}

export function timedOutText(tool: string, timeoutMs: number): string {
  return `${label(tool)} timed out after ${timeoutMs} ms, and may have taken effect.`;
}

export function interruptedText(tool: string): string {
  return `${label(tool)} was interrupted, and may have taken effect.`;
}

export function processDiedText(tool: string): string {
  return `${label(tool)} had started when the process died, so it may have taken effect. It was not run again.`;
}

export function mediaLeftOutText({ type, name }: { type: 'image' | 'file'; name?: unknown }, problem: string): string {
  const file = typeof name === 'string' ? `The file ${quote(name, 200)}` : 'A file';
  return `[${type === 'image' ? 'An image' : file} was left out: ${problem}.]`;
}

export function fileText(name: string | undefined, mediaType: string, text: string): string {
  return `[A file${name ? ` named ${quote(name, 200)}` : ''}, of type ${mediaType}]\n${text}\n[End of the file]`;
}

export function spillNote(callId: string, shown: number, size: number, saved: boolean): string {
  const rest = saved
    ? `To read on, call ${READ_RESULT} with ${JSON.stringify({ id: callId, offset: shown })}.`
    : "Saving the rest failed, so it can't be read.";
  return `[Characters up to ${shown} of ${size} are shown. ${rest}]`;
}

export function unansweredText(tool: string): string {
  return `${label(tool)} has no recorded result, so it may have taken effect.`;
}

export function hookFailedText(tool: string): string {
  return `${label(tool)} ran, and its result was withheld because checking it failed.`;
}
