/**
 * Finds a call that a model wrote as text, as one does when its server's template and parser disagree. The patterns
 * are the markups of the open model families. None of it is ever run: this only tells such a reply from speech.
 */

/** Markup counts wherever it stands, except in code. Each of these holds the name, in its first group. */
const NAMING_TAGS = [
  /<(?:function|tool)[= ](?:name=)?["']?([\w.-]+)/g,
  /<(?:\w+:|｜DSML｜)?invoke\s+name=["']([\w.-]+)/g,
  /\bto=functions\.([\w.-]+)/g,
];

/** After one of these comes the name and more markup, or JSON that holds the name. */
const OPENER =
  /<[|｜]?(?:start_)?(?:tool[_▁-]?(?:call|sep)|function[_-]?call|python_tag|action)[^<>\s]{0,20}>|\[TOOL_CALLS\]|\bfunctools(?=\[)/i;
const AFTER_OPENER = [
  /^\s*\[?(?:call:|functions\.)?([\w.-]+)\s*(?:[<[{(:]|$)/,
  /^\s*[[{][^]*?"(?:tool_)?name"\s*:\s*"([\w.-]+)"/,
];

/** These are common in honest answers, so they count only as the whole reply. */
const AS_JSON =
  /^\[?\s*\{[^]{0,80}?"(?:name|tool|function)"\s*:\s*"([\w.-]+)"\s*,\s*"(?:arguments|parameters|args|input)"[^]*[}\]]$/;
const PYTHON_START = /^(?:\[|print\()?([\w.-]{1,128})\((?:\)|\w+=|\{)/;
const PROSE_AFTER_CALL = /\)[\s.:]+\w/;
const STRING = /"[^"]*"|'[^']*'/g;

/** gpt-oss writes a call in a channel of its own, which is read as reasoning. */
const IN_CHANNEL = /(?:^|<\|channel\|>commentary) to=functions\.[\w.-]+/;

const FENCED = /^```\w*\r?\n([^]*?)(?:```|$)/;
const CODE = /(```|~~~)[^]*?(?:\1|$)|`[^`\n]+`/g;

/** The offered tool that these words try to call, if they do. */
export function writtenCall(words: string, isOffered: (name: string) => boolean): string | undefined {
  const whole = unfenced(words.trim());
  const names = [AS_JSON.exec(whole)?.[1], pythonCall(whole)];
  if (/[<[=]/.test(whole)) {
    const prose = whole.replace(CODE, '');
    for (const tag of NAMING_TAGS) for (const [, name] of prose.matchAll(tag)) names.push(name);
    for (const after of prose.split(OPENER).slice(1)) names.push(...AFTER_OPENER.map((form) => form.exec(after)?.[1]));
  }
  return names.find((name) => name !== undefined && isOffered(name));
}

/** The part of this reasoning that is a call's markup, if any is. */
export function callInReasoning(reasoning: string): string | undefined {
  return IN_CHANNEL.exec(reasoning)?.[0];
}

/** A fence around the whole reply is no sign that its content is only being shown. */
function unfenced(reply: string): string {
  const [fence, content = ''] = FENCED.exec(reply) ?? [];
  return fence === reply ? content.trim() : reply;
}

function pythonCall(reply: string): string | undefined {
  const name = PYTHON_START.exec(reply)?.[1];
  return name && /[)\]]$/.test(reply) && !PROSE_AFTER_CALL.test(reply.replace(STRING, '')) ? name : undefined;
}
