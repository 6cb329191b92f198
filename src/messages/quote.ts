/** The first `limit` code points of a text, with `…` if there were more. */
export function clip(text: string, limit: number): string {
  if (text.length <= limit) return text;
  const start = Array.from(text.slice(0, limit * 2 + 1));
  return start.length > limit ? `${start.slice(0, limit).join('')}…` : text;
}

/** Someone else's text as a bounded JSON string on one line, so that it can't pose as the user or the engine. */
export function quote(text: string, limit: number): string {
  return JSON.stringify(clip(text, limit)).replace(/[\u007f-\u009f\u2028\u2029]/g, unicodeEscape);
}

function unicodeEscape(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
}

/** A tool's or channel's name: bare if it looks like one, and quoted otherwise. */
export function label(name: string): string {
  return /^[\p{L}\p{N}_#@.:/-]{1,128}$/u.test(name) ? name : quote(name, 128);
}

/** The message of anything that was thrown. */
export function messageOf(thrown: unknown): string {
  try {
    if (typeof thrown !== 'object' || thrown === null) return String(thrown);
    return 'message' in thrown ? String(thrown.message) : JSON.stringify(thrown);
  } catch {
    return 'an error that cannot be shown';
  }
}
