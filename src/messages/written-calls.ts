/**
 * Finds a call that a model wrote as text, as one does when its server's template and parser disagree. Each pattern
 * is the markup of a family of models. None of it is ever run: this only tells such a reply from speech.
 */

/** Each gives the name in its first group. Markup counts wherever it stands, except in code. */
const MARKUP = [
  /<(?:function|tool)[= ](?:name=)?["']?([\w.-]+)/g,
  /<(?:\w+:)?invoke\s+name=["']([\w.-]+)/g,
  /(?:<\|?\/?(?:tool_?calls?|function_?call|python_tag)[^>\s]{0,20}>|\[TOOL_CALLS\])[\s[{]{0,20}(?:"name"\s*:\s*"|call:)?(?:functions\.)?([\w.-]+)/gi,
  /<｜tool▁(?:sep|call▁begin)｜>([\w.-]+)/g,
  /\bto=functions\.([\w.-]+)/g,
];

/** These are common in honest answers, so they count only as the whole reply. */
const FENCED = /^```\w*\n([^]*?)\n?(?:```)?$/;
const AS_JSON =
  /^\[?\s*\{[^]{0,80}?"(?:name|tool|function)"\s*:\s*"([\w.-]+)"\s*,\s*"(?:arguments|parameters|args|input)"/;
const AS_PYTHON = /^\[?([\w.-]+)\((?:\w+=[^]*|\{[^]*\})?\)\]?$/;

const CODE = /```[^]*?(?:```|$)|`[^`\n]+`/g;

/** The offered tool that these words try to call, if they do. */
export function writtenCall(words: string, isOffered: (name: string) => boolean): string | undefined {
  const trimmed = words.trim();
  const whole = FENCED.exec(trimmed)?.[1]?.trim() ?? trimmed;
  const names = [AS_JSON.exec(whole)?.[1], AS_PYTHON.exec(whole)?.[1]];
  if (/[<[=]/.test(whole)) {
    const prose = whole.replace(CODE, '');
    for (const pattern of MARKUP) for (const [, name] of prose.matchAll(pattern)) names.push(name);
  }
  return names.find((name) => name !== undefined && isOffered(name));
}
