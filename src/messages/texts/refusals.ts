/** What the model reads in place of a result. These texts are an interface: hosts and prompts match on them. */
import { RESPONSE_LIMITS } from '../limits.ts';
import { markerKind } from '../markers.ts';
import { clip, label, quote } from '../quote.ts';

/** Why no call of a response may run. */
export type CutOffCause = 'max_tokens' | 'context_window' | 'unknown' | 'open_block';

const SEND_LESS = 'send less in one response: shorter text before it, shorter arguments, or fewer calls at once.';
const MOST_LISTED = 50;

function refusal(tool: string, reason: string): string {
  return `Nothing was done: ${label(tool)} ${reason}`;
}

function listed(items: readonly string[]): string {
  const more = items.length - MOST_LISTED;
  return items.slice(0, MOST_LISTED).join('; ') + (more > 0 ? `; and ${more} more` : '');
}

export function cutOffRefusal(tool: string, cause: CutOffCause, providerStop: string): string {
  const reason = {
    max_tokens: `the response it was in was cut off at the output limit. To make the call, ${SEND_LESS}`,
    context_window: 'the response it was in was cut off when the context window filled up.',
    unknown: `the response it was in ended for an unknown reason (${label(providerStop)}), so it may not be whole.`,
    open_block: 'the tool-call block it was in was never closed. To make the call, write the whole block again.',
  }[cause];
  return refusal(tool, `didn't run, because ${reason}`);
}

/** Undefined for JSON `null`, which runs as a call with no arguments. */
export function markerRefusal(tool: string, marker: string): string | undefined {
  const kind = markerKind(marker);
  switch (kind) {
    case 'null':
      return undefined;
    case 'empty':
      return refusal(tool, 'its arguments never arrived; call it again with them whole.');
    case 'not_json':
      // A model that writes its calls in XML must not be told to write JSON.
      if (/^<(\w+:)?invoke\s/.test(marker)) {
        return refusal(
          tool,
          'was not written as whole parameter elements inside one closed invoke element; call it again that way.',
        );
      }
      return refusal(
        tool,
        `its arguments must be one JSON object, and this call gave text that isn't JSON, which may have been cut off: ${clip(quote(marker, 80), 80)}; call it again with one JSON object.`,
      );
    case 'object':
      return refusal(
        tool,
        "its arguments came in a response that didn't arrive whole and in order, so they can't be taken as this call's; call it again.",
      );
    case 'too_large':
      return refusal(
        tool,
        `was given more than ${RESPONSE_LIMITS.argumentCharacters} characters of arguments; send less.`,
      );
    case 'repeated_key':
      return refusal(
        tool,
        'was given the same key twice in one object, so one value would be lost; give each key once.',
      );
    case 'too_deep':
      return refusal(tool, `was given arguments nested more than ${RESPONSE_LIMITS.argumentDepth} deep; flatten them.`);
    default:
      return refusal(tool, `its input must be an object, and this call gave ${kind === 'array' ? 'an' : 'a'} ${kind}.`);
  }
}

export function notPermittedRefusal(tool: string): string {
  return refusal(tool, "isn't permitted for this agent.");
}

export function unknownToolRefusal(tool: string, closest: readonly string[]): string {
  const hint = closest.length > 0 ? `The closest names are: ${closest.join(', ')}.` : 'You have no tools.';
  return refusal(tool, `isn't a tool. ${hint}`);
}

/** One thing that a schema found wrong. The path is empty if it is about the whole value. */
export interface Problem {
  path: string;
  message: string;
}

export function problemList(problems: readonly Problem[]): string {
  return listed(problems.map(({ path, message }) => (path ? `${label(path)}: ` : '') + clip(message, 300)));
}

export function schemaRefusal(tool: string, problems: readonly Problem[]): string {
  return refusal(
    tool,
    `was given input that its schema rejects. ${problemList(problems)}. Call it again with that fixed.`,
  );
}

export function alteredInputRefusal(
  tool: string,
  dropped: readonly { path: string; near: string | undefined }[],
  inexact: readonly string[],
): string {
  const problems = [
    ...dropped.map(({ path, near }) => `it takes no ${label(path)}${near ? ` (did you mean ${label(near)}?)` : ''}`),
    ...inexact.map((path) => `${label(path)} is too large to hold exactly, so send the number as a string`),
  ];
  return refusal(tool, `would not get what you wrote: ${listed(problems)}. Call it again with that fixed.`);
}

export function checkFailedRefusal(tool: string, error: string): string {
  return refusal(tool, `didn't run, because checking its input failed: ${quote(error, 500)}`);
}

export function deniedRefusal(tool: string, reason: string | undefined): string {
  return refusal(tool, `was denied approval${reason ? `: ${quote(reason, 2000)}` : '.'}`);
}

export function approvalOutdatedRefusal(tool: string): string {
  return refusal(tool, "didn't run, because its input is no longer what was shown for approval; call it again.");
}

export function abandonedRefusal(tool: string): string {
  return refusal(tool, 'never started, because its turn was left unfinished. Call it again if it is still wanted.');
}

export function turnOverRefusal(tool: string): string {
  return refusal(tool, 'never started, because its turn, or the call that made it, had ended.');
}

export function tooLateRefusal(tool: string): string {
  return refusal(tool, "came too late to keep this response's words private: they were already being posted.");
}

export function ruleRefusal(tool: string, reason: string): string {
  return refusal(tool, `was not allowed to run: ${quote(reason, 2000)}`);
}
