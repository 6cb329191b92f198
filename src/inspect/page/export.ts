/** What the reader can take away. */
import type { TraceRecord } from '../trace.ts';
import { html } from './dom.ts';
import { get } from './feed.ts';
import { say } from './messages.ts';
import type { Turn } from './turn.ts';

const KEEP_URL_MS = 60_000;

/** Made from what the page holds, so it needs no viewer. */
export function saveTrace(header: string, records: readonly TraceRecord[], withSystem: boolean): void {
  const lines = records.map((record) => {
    const hidden = record.type === 'part' && record.kind === 'system' && !withSystem;
    return `${JSON.stringify(hidden ? { ...record, text: undefined } : record)}\n`;
  });
  download('trace.jsonl', [`${header}\n`, ...lines]);
}

export async function copyTest({ key }: Turn): Promise<void> {
  let text: string;
  try {
    text = await (await get(`test?${new URLSearchParams({ turn: key })}`)).text();
  } catch (error) {
    const { cause, message } = error as Error;
    return say(
      cause === 422
        ? `No test was made: ${message}`
        : `The viewer is gone. Save the trace, and run: turnwright inspect trace.jsonl --test ${key}`,
    );
  }
  try {
    await navigator.clipboard.writeText(text);
    say('Copied a vitest file that replays this turn.');
  } catch {
    download('turn.test.ts', [text]);
    say('The browser refused the clipboard, so the test was saved as turn.test.ts.');
  }
}

function download(name: string, parts: string[]): void {
  const link = html('a', '');
  link.href = URL.createObjectURL(new Blob(parts));
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), KEEP_URL_MS);
}
