import { deepEqual } from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { notice } from '../../messages/messages.ts';
import type { Message } from '../../messages/messages.ts';
import type { AuditRecord, JournalRecord, Store, Write } from '../../stores/store.ts';

/** Checks by name. Each is given an empty store. */
export type Cases<Kind> = Record<string, (store: Kind) => Promise<void>>;

type Parts = Required<Omit<Write, 'owner' | 'serial' | 'truncate' | 'times'>>;

const PATIENCE_MS = 10_000;

export const NAME = 'main';

/** Strings that databases cut, mend, fold or obey. Neighbours differ only in what would be lost. */
export const AWKWARD = [
  ['', ' ', 'a', 'a ', 'A', '1', '1.0', 'null', '__proto__'],
  ['a\0b', 'a\0c', '\\u0000', '\ud800', '\udc00', '\ufffd', '\ufeffa', '\r\n', '\n'],
  ["'); --", '"a"', '\\', '%', '_', '$1?', 'a/../b'],
  ['\u00e9', 'e\u0301', 'привет', '你好', 'مرحبا', '🤖'],
  [`${'long'.repeat(2500)}1`, `${'long'.repeat(2500)}2`],
].flat();

interface Contents {
  length: number;
  state: Parts['state'];
  journal: JournalRecord[];
  history: Message[];
  attachment: string | undefined;
  audit: AuditRecord[];
}

export function numbered(count: number): string[] {
  return Array.from({ length: count }, (_, index) => `${index}`);
}

/** Claims a conversation, and gives a function that makes the new owner's next write. */
export async function take(store: Store, name = NAME): Promise<(parts: Partial<Write>) => Promise<void>> {
  const { owner } = await store.claim(name);
  let serial = 0;
  return (given) => store.write(name, { owner, serial: ++serial, ...given });
}

/** Something for every part of a conversation, each marked with `tag`. */
export function parts(tag: string): Parts {
  const result = { type: 'tool_result', toolUseId: 'call_1', toolName: 'move', content: tag } as const;
  return {
    messages: [notice(tag)],
    clear: [],
    journal: [{ scope: tag, fact: { tag } }],
    state: { tag },
    attachments: [{ key: 'key', text: tag }],
    audit: [{ verdict: 'staged', position: 0, results: [result] }],
  };
}

/** What a conversation holds once the `parts` of these tags have been written to it. */
export function expected(...tags: string[]): Contents {
  const writes = tags.map(parts);
  return {
    length: tags.length,
    state: writes.at(-1)?.state ?? {},
    journal: writes.flatMap(({ journal }) => journal),
    history: writes.flatMap(({ messages }) => messages),
    attachment: tags.at(-1),
    audit: writes.flatMap(({ audit }) => audit),
  };
}

export async function contents(store: Store, name = NAME): Promise<Contents> {
  const { length, state, journal } = await store.peek(name);
  const history = await store.history(name);
  const attachment = await store.attachment(name, 'key');
  return { length, state, journal, history, attachment, audit: await store.audit(name) };
}

/** Waits for what a store promises only to do soon. */
export async function eventually(actual: () => unknown, wanted: unknown): Promise<void> {
  const deadline = performance.now() + PATIENCE_MS;
  while (!isDeepStrictEqual(actual(), wanted) && performance.now() < deadline) await sleep(2);
  deepEqual(actual(), wanted);
}
