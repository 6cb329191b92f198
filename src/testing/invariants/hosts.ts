/** What must hold of hooks and sub-agents. */
import { callsOf } from '../../messages/blocks.ts';
import { messageOf, quote } from '../../messages/quote.ts';
import { nothingHappensTwice } from './durability.ts';
import { ensure, isSameCall, seen } from './evidence.ts';
import type { Evidence } from './evidence.ts';
import {
  everyCallAccountedFor,
  noRequestRefused,
  privateWordsStayPrivate,
  stopTakesEffect,
  wholeArguments,
  wholeRounds,
} from './promises.ts';

/** With `afterCall`, no result is written or emitted unless the hook has let those words through. */
export function resultsAreReviewed(evidence: Evidence): void {
  if (!evidence.agent.hooks?.afterCall) return;
  const own = seen(evidence, 'event').flatMap(({ event }) => (event.type === 'response' ? event.message.content : []));
  const isOwn = (callId: string): boolean => callsOf(own).some(({ id }) => isSameCall(callId, id));
  for (const result of seen(evidence, 'returned', 'answer')) {
    if (result.type === 'answer' && !isOwn(result.callId)) continue;
    const passed = seen(evidence, 'reviewed').find(({ text }) => text === result.text)?.index ?? Infinity;
    const quoted = JSON.stringify(result.text);
    const leak = seen(evidence, 'write', 'event').find(
      ({ index, ...each }) => index > result.index && index < passed && JSON.stringify(each).includes(quoted),
    );
    ensure(!leak, `the result ${quote(result.text, 100)} reached a ${leak?.type} without passing afterCall`);
  }
}

/** Each sub-agent's conversation keeps the promises too, and its private words don't reach its parent. */
export function subAgentsKeepPromises(evidence: Evidence): void {
  for (const child of evidence.children) {
    // One that was left for good is never asked anything again, and its parent is told that it may have taken effect.
    const { result } = seen(child, 'result').at(-1) ?? {};
    const hasEnded = result && !result.error && result.stopReason !== 'parked';
    const rules = [
      wholeArguments,
      wholeRounds,
      noRequestRefused,
      stopTakesEffect,
      nothingHappensTwice,
      resultsAreReviewed,
    ];
    try {
      for (const rule of hasEnded ? [...rules, everyCallAccountedFor] : rules) rule(child);
      privateWordsStayPrivate({ ...child, trace: [...child.trace, ...toldToParent(evidence, child)] });
    } catch (error) {
      throw new Error(`in a sub-agent, ${messageOf(error)}`, { cause: error });
    }
  }
}

/** Its call's result, as if that were a post of its own. */
function toldToParent(evidence: Evidence, { trace }: Evidence): Evidence['trace'] {
  const conversation = trace.find(({ child }) => child)?.child;
  return [evidence, ...evidence.children]
    .flatMap((each) => seen(each, 'returned'))
    .filter(({ callId }) => conversation?.endsWith(`:${callId}`))
    .map(({ text, turn }) => ({ type: 'post', text, channel: undefined, turn, index: trace.length }));
}
