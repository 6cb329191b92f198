/** A stretch of a segment, and the target that its prefix line named, if it had one. */
export interface Envelope {
  target: string | undefined;
  body: string;
}

export const PREFIXES = { explicit: /^>>(\S+)/, hybrid: /^>>>[ \t]*(\S+)/ };

const FENCE = /^[ \t]*(`{3,}|~{3,})([^]*)/;

export const PRIVATE_TARGET = 'skip_reply';

/** Either mode's prefix and one word, however they are spaced, in bold, or in backticks on a line of their own. */
const LOOSE_PREFIX =
  /^(?:\*{1,2}|`(?=[^`]{1,32}`\s*$))?(?:>[ \t]{0,8}){2,5}[#@*`]{0,2}((?:skip )?[\w\\-]{1,16})[*`:.]{0,3}/i;

/** The start of a line that names the private target: its letters in any order, with at most two missing or extra. */
function privatePrefix(line: string): string | undefined {
  const [written, word] = LOOSE_PREFIX.exec(line) ?? [];
  if (word === undefined) return undefined;
  const letters = word.toLowerCase().replace(/[ _\\-]/g, '');
  let missing = 'skipreply';
  for (const letter of letters) missing = missing.replace(letter, '');
  const extra = letters.length - ('skipreply'.length - missing.length);
  return missing.length + extra <= 2 ? written : undefined;
}

/**
 * Splits a segment at each prefix line that is outside a code fence. A line that names the private target also counts
 * when it is misspelt, indented, or in a fence that never closes, since a slip must not publish what follows.
 */
export function envelopesOf(segment: string, prefix: RegExp): Envelope[] {
  let current: Envelope = { target: undefined, body: '' };
  const envelopes = [current];
  let fence: string | undefined;
  let fencedAside: { at: number; prefixLength: number } | undefined;
  for (let line of segment.split('\n')) {
    const indent = line.length - line.trimStart().length;
    let [written = '', target] = prefix.exec(line.slice(indent)) ?? [];
    const aside = privatePrefix(line.slice(indent));
    if (aside) [written, target] = [aside, PRIVATE_TARGET];
    if (fence !== undefined) {
      if (target === PRIVATE_TARGET) fencedAside ??= { at: current.body.length, prefixLength: indent + written.length };
    } else if (target === PRIVATE_TARGET || (target !== undefined && indent === 0)) {
      envelopes.push((current = { target, body: '' }));
      line = line.slice(indent + written.length);
    }
    fence = fenceAfter(line, fence);
    if (fence === undefined) fencedAside = undefined;
    current.body += `${line}\n`;
  }
  if (fencedAside) {
    envelopes.push({ target: PRIVATE_TARGET, body: current.body.slice(fencedAside.at + fencedAside.prefixLength) });
    current.body = current.body.slice(0, fencedAside.at);
  }
  return envelopes;
}

/** The fence that is open after this line, by CommonMark's rules. */
function fenceAfter(line: string, open: string | undefined): string | undefined {
  const [, run, rest = ''] = FENCE.exec(line) ?? [];
  if (run === undefined) return open;
  if (open !== undefined) return run.startsWith(open) && !rest.trim() ? undefined : open;
  const isInlineCode = run.startsWith('`') && rest.includes('`');
  return isInlineCode ? undefined : run;
}
