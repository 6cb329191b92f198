/** A stretch of a segment, and the target that its prefix line named, if it had one. */
export interface Envelope {
  target: string | undefined;
  body: string;
}

export const PREFIXES = { explicit: /^>>(\S+)/, hybrid: /^>>>[ \t]*(\S+)/ };

const FENCE = /^[ \t]*(`{3,}|~{3,})([^]*)/;

export const PRIVATE_TARGET = 'skip_reply';

/** The private target in either mode's prefix, whatever its case, spacing and punctuation. */
const MEANT_PRIVATE = /^>{2,4}[ \t]*[#@*`]{0,2}skip[ _-]?reply\b[*`:.]{0,3}/i;

/**
 * Splits a segment at each prefix line that is outside a code fence. A line that names the private target also counts
 * when it is indented, or in a fence that never closes, since a slip in Markdown must not publish it.
 */
export function envelopesOf(segment: string, prefix: RegExp): Envelope[] {
  let current: Envelope = { target: undefined, body: '' };
  const envelopes = [current];
  let fence: string | undefined;
  let fencedAside: { at: number; prefixLength: number } | undefined;
  for (let line of segment.split('\n')) {
    const indent = line.length - line.trimStart().length;
    let [written = '', target] = prefix.exec(line.slice(indent)) ?? [];
    // A line that would be taken for text is read more leniently. One with a target that is unknown is held anyway.
    const [aside] = (target === undefined || indent > 0 ? MEANT_PRIVATE.exec(line.slice(indent)) : null) ?? [];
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
