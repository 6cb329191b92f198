/** A stretch of a segment, and the target that its prefix line named, if it had one. */
export interface Envelope {
  target: string | undefined;
  body: string;
}

export const PREFIXES = { explicit: /^>>(\S+)/, hybrid: /^>>>[ \t]*(\S+)/ };

const FENCE = /^[ \t]*(`{3,}|~{3,})([^]*)/;

/** Splits a segment at each prefix line that is outside a code fence. */
export function envelopesOf(segment: string, prefix: RegExp): Envelope[] {
  let current: Envelope = { target: undefined, body: '' };
  const envelopes = [current];
  let fence: string | undefined;
  for (let line of segment.split('\n')) {
    const address = fence === undefined ? prefix.exec(line) : null;
    if (address) {
      current = { target: address[1], body: '' };
      envelopes.push(current);
      line = line.slice(address[0].length);
    }
    fence = fenceAfter(line, fence);
    current.body += `${line}\n`;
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
