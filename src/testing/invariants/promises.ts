/** The engine's six promises, each checked against what crossed its edges. */
import { isDeepStrictEqual } from 'node:util';
import { callsOf, segmentsOf, textOf } from '../../messages/blocks.ts';
import { copyJson, wellFormed } from '../../messages/json.ts';
import type { Message, ResponseMessage } from '../../messages/messages.ts';
import { quote } from '../../messages/quote.ts';
import { envelopesOf, PREFIXES } from '../../speech/envelopes.ts';
import { ensure, isSameCall, mayBeLost, seen, toolNamed } from './evidence.ts';
import type { Evidence, Seen } from './evidence.ts';
import { writtenResponses } from './written.ts';
import type { WrittenCall, WrittenResponse } from './written.ts';

/** 1. A tool runs only with the arguments the model wrote, whole. */
export function wholeArguments(evidence: Evidence): void {
  const written = writtenResponses(evidence).flatMap(({ calls }) => calls);
  const nested = seen(evidence, 'call');
  for (const { callId, name, given } of seen(evidence, 'run')) {
    const own = written.filter(({ id }) => id === callId);
    const inputs = (own.length > 0 ? own : nested).flatMap((call) => (call.name === name && call.input) || []);
    const ran = `${name} ran with ${JSON.stringify(given)}`;
    ensure(inputs.length > 0, `${ran}, though no whole call of it arrived in a response that stopped cleanly`);
    ensure(
      inputs.some((input) => isSameJson(input, given)),
      `${ran}, but was called with ${JSON.stringify(inputs.at(-1))}`,
    );
  }
}

/** 2. A round is stored whole or not at all, and only on the commit transition. */
export function wholeRounds(evidence: Evidence): void {
  const { history } = evidence;
  const ended = writtenResponses(evidence).filter((response) => response.ended);
  let next = 0;
  for (const [position, message] of history.entries()) {
    const before = history[position - 1];
    ensure(message.kind !== 'results' || before?.kind === 'response', `the results at ${position} follow no response`);
    if (message.kind !== 'response') continue;
    const ids = callsOf(message.content).map(({ id }) => id);
    const after = history[position + 1];
    const answered = after?.kind === 'results' ? after.content.map(({ toolUseId }) => toolUseId) : [];
    ensure(isDeepStrictEqual(ids, answered), `the response at ${position} is not followed by a result for each call`);
    next = ended.findIndex((response, at) => at >= next && isSourceOf(message, response)) + 1;
    ensure(next > 0, `the response at ${position} is not one that the model wrote, whole and once`);
  }
  for (const { write, state } of seen(evidence, 'write')) {
    const holdsRound = write.messages?.some(({ kind }) => kind === 'response' || kind === 'results');
    ensure(!holdsRound || state === 'boundary.committing', `a round was written in ${state}, and not by the commit`);
  }
  const landed = seen(evidence, 'written').flatMap(({ write }) => write.messages ?? []);
  for (const [position, message] of copyJson(landed).entries()) {
    const kept = history[position];
    const how = kept?.kind === message.kind ? 'differs from' : 'lacks';
    ensure(isDeepStrictEqual(kept, message), `at ${position}, the history ${how} the ${message.kind} as written`);
  }
}

/** A name that is far too long for any tool is stored cut short. */
const NAME_COMPARED = 64;

/** Thinking may be left out, as it is when it was cut off before its signature. */
function isSourceOf({ content }: ResponseMessage, { words, thinking, calls }: WrittenResponse): boolean {
  const stored = callsOf(content);
  const isKept = ({ id, name, input }: WrittenCall, at: number): boolean =>
    stored[at]?.id === id &&
    stored[at].name.slice(0, NAME_COMPARED) === name.toWellFormed().slice(0, NAME_COMPARED) &&
    (!input || stored[at].unparseableInput !== undefined || isSameJson(input, stored[at].input));
  const thoughts = thinking.map((text) => text.toWellFormed());
  return (
    segmentsOf(content).join('') === words.join('').toWellFormed() &&
    content.every((block) => block.type !== 'thinking' || thoughts.length === 0 || thoughts.includes(block.thinking)) &&
    stored.length === calls.length &&
    calls.every(isKept)
  );
}

function isSameJson(written: unknown, kept: unknown): boolean {
  return isDeepStrictEqual(wellFormed(copyJson(written)), wellFormed(kept));
}

/** 3. Whatever happened, the provider accepts the next request. */
export function validRequests(evidence: Evidence): void {
  noRequestRefused(evidence);
  const requests = seen(evidence, 'request');
  const lastSend = seen(evidence, 'send').at(-1)?.index ?? -1;
  ensure((requests.at(-1)?.index ?? -1) > lastSend, 'the last message led to no request');
  const answer = seen(evidence, 'delivery', 'rejection').at(-1);
  ensure(answer?.type !== 'rejection', 'the provider still rejects the conversation');
}

export function noRequestRefused(evidence: Evidence): void {
  for (const [index, { request }] of seen(evidence, 'request').entries()) {
    ensure(!request.rejected, `request ${index + 1} was refused: ${request.rejected}`);
  }
}

/** 4. The agent is told what became of every call it made: ran, refused, never started or unknown. */
export function everyCallAccountedFor(evidence: Evidence): void {
  const ran = new Set(seen(evidence, 'run').map(({ callId }) => callId));
  for (const response of writtenResponses(evidence)) {
    for (const call of response.calls) {
      const what = `${call.name} (${call.id})`;
      const told = accountOf(evidence.history, call, response.ended);
      if (ran.has(call.id) || hostMayHaveRun(evidence, call)) {
        ensure(told, `${what} started, and the agent was never told`);
        ensure(told !== 'not started', `${what} started, but the agent was told that it didn't`);
      } else if (told) {
        const builtIn = !toolNamed(evidence, call.name);
        ensure(told !== 'ran' || builtIn, `${what} never started, but the agent was told that it ran`);
      } else ensure(wasNeverMade(evidence, response, call), `the agent was never told that ${what} didn't start`);
    }
  }
  resultsAreTheTools(evidence);
}

/** It was handed the call, and didn't say no. */
function hostMayHaveRun(evidence: Evidence, { id }: WrittenCall): boolean {
  const handed = seen(evidence, 'event').some(
    ({ event }) => event.type === 'approval' && event.external && event.callId === id,
  );
  return handed && !seen(evidence, 'deny').some(({ callId }) => isSameCall(callId, id));
}

/** A receipt may be added to a result, and one that is past the inline cap is cut. */
function resultsAreTheTools(evidence: Evidence): void {
  const returned = evidence.agent.hooks?.afterCall ? seen(evidence, 'reviewed') : seen(evidence, 'returned', 'answer');
  for (const { kind, content } of evidence.history) {
    for (const { toolUseId, toolName, content: result, isError } of kind === 'results' ? content : []) {
      const own = returned.filter(({ callId }) => isSameCall(callId, toolUseId)).map(({ text }) => text.toWellFormed());
      const told = textOf(result);
      const [, page] = /^(.+)\n\[Characters up to \d+ of /s.exec(told) ?? [];
      const isTold = (text: string): boolean => told.includes(text) || (!!page && text.startsWith(page));
      ensure(
        isError || own.length === 0 || own.some(isTold),
        `${toolName} (${toolUseId}) returned ${quote(own.at(-1) ?? '', 100)}, but the agent was told ${quote(told, 100)}`,
      );
    }
  }
}

type Account = 'ran' | 'not started' | 'perhaps';

function accountOf(history: readonly Message[], { id, name }: WrittenCall, idIsKnown: boolean): Account | undefined {
  for (const message of history) {
    const result = message.kind === 'results' && message.content.find(({ toolUseId }) => toolUseId === id);
    if (result) return result.refused ? 'not started' : result.isError ? 'perhaps' : 'ran';
    if (message.kind !== 'notice' || !message.callIds) continue;
    const text = textOf(message.content);
    const position = message.callIds.indexOf(id);
    if (position < 0 && (idIsKnown || !text.includes(name))) continue;
    if (position < 0 || text.startsWith('[turn-refused]')) return 'not started';
    const line = text.split('\n').filter((each) => each.startsWith('- '))[position];
    if (line?.endsWith(': never started.')) return 'not started';
    if (line) return line.includes(': finished, and returned "') ? 'ran' : 'perhaps';
  }
  return undefined;
}

/** The agent is shown no sign of a response that was asked for again, lost, or stopped before this call was read. */
function wasNeverMade(evidence: Evidence, { aftermath, ended, index }: WrittenResponse, call: WrittenCall): boolean {
  const rest = aftermath.findIndex(({ type }) => type === 'rest');
  const step = rest < 0 ? aftermath : aftermath.slice(0, rest);
  const interrupted = !ended && step.some(({ type }) => type === 'stop' || type === 'close');
  const retried = aftermath.some((each) => each.type === 'event' && each.event.type === 'retry');
  return interrupted || retried || mayBeLost(evidence, index, call.id);
}

/** 5. Words the agent meant to keep private are never published. */
export function privateWordsStayPrivate(evidence: Evidence): void {
  const pieces = writtenResponses(evidence).flatMap((response) => piecesOf(evidence, response));
  const open = pieces.filter(({ secret }) => !secret).map(({ text }) => text);
  const published = seen(evidence, 'post', 'event', 'result').flatMap((each) => {
    if (each.type === 'event') return each.event.type === 'speech' ? [each.event.text] : [];
    return [each.type === 'post' ? each.text : each.result.speech];
  });
  for (const { text, secret } of pieces) {
    // Words that were also written openly prove nothing.
    if (!secret || !text || open.some((other) => other.includes(text))) continue;
    ensure(!published.some((post) => post.includes(text)), `the private words ${JSON.stringify(text)} were published`);
  }
}

function piecesOf(evidence: Evidence, response: WrittenResponse): { text: string; secret: boolean }[] {
  const { routing = 'locus', thinkText } = evidence.agent.speech ?? {};
  const scripts = response.calls.filter(({ name }) => toolNamed(evidence, name)?.role === 'script');
  const failures = seen(evidence, 'event').filter(({ event }) => event.type === 'tool:failed');
  // A script that has timed out or been stopped no longer speaks for its round.
  const isOver = (id: string, by: number): boolean =>
    failures.some(({ event, index }) => index < by && 'callId' in event && event.callId === id);
  const nested = seen(evidence, 'call').filter(
    ({ parent, index }) => scripts.some(({ id }) => id === parent) && !isOver(parent, index),
  );
  const roles = [...response.calls, ...nested].map(({ name }) => toolNamed(evidence, name)?.role);
  const silent =
    routing === 'disabled' || roles.includes('skip') || (thinkText === 'private' && roles.includes('think'));
  const envelopes = response.words.flatMap((body) =>
    routing === 'explicit' || routing === 'hybrid' ? envelopesOf(body, PREFIXES[routing]) : { body, target: undefined },
  );
  return [
    ...response.thinking.map((text) => ({ text: text.trim(), secret: true })),
    ...envelopes.map(({ body, target }) => ({ text: body.trim(), secret: silent || target === 'skip_reply' })),
  ];
}

const WINDING_DOWN = new Set([
  undefined,
  'dropped',
  'boundary.committing',
  'finalizing',
  'completed',
  'stopped',
  'failed',
]);

/** 6. A stop takes effect at once, in every state. After it no request, call or post begins. */
export function stopTakesEffect(evidence: Evidence): void {
  for (const stop of seen(evidence, 'stop', 'close')) {
    const after = whileInForce(evidence, stop);
    for (const each of after.filter(({ turn }) => turn === stop.turn)) {
      const begins = each.type === 'request' || each.type === 'run' || each.type === 'post';
      ensure(!begins, `a ${each.type === 'run' ? 'call' : each.type} began after the ${stop.type}`);
      if (each.type !== 'rest') continue;
      ensure(WINDING_DOWN.has(each.state), `the turn was still in ${each.state} after the ${stop.type}`);
      ensure(each.live.length === 0, `the ${stop.type} did not reach ${each.live.join(' or ')}`);
    }
    // A recovered message, or a steer that missed an earlier turn, starts a turn that nobody here sent.
    const owed = seen(evidence, 'resume', 'steer').some(({ type, turn }) => type === 'resume' || turn !== stop.turn);
    if (stop.type === 'close' || stop.queued || owed) continue;
    const next = after.find(({ type }) => type === 'turn' || type === 'steer');
    ensure(next?.type !== 'turn' || next.sent, 'the engine started another turn after the stop');
  }
}

/** A turn may fairly be resumed if it was only closed, or if nothing could be stored after its stop. */
function whileInForce(evidence: Evidence, stop: Seen<'stop' | 'close'>): Evidence['trace'] {
  const after = evidence.trace.slice(stop.index + 1);
  const resumed = after.findIndex(({ type }) => type === 'resume');
  if (resumed < 0) return after;
  const until = after.slice(0, resumed);
  const begun = new Set(until.map((each) => each.type === 'write' && each.write));
  const stored = until.some((each) => each.type === 'written' && begun.has(each.write));
  return stored && stop.type === 'stop' ? after : until;
}
