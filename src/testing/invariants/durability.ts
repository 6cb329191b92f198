/** What must hold beside the six promises, whatever crashed or failed. */
import { textOf } from '../../messages/blocks.ts';
import { ensure, mayBeLost, seen, toolNamed } from './evidence.ts';
import type { Evidence } from './evidence.ts';
import { writtenResponses } from './written.ts';

/** No call runs twice unless its tool is idempotent, and no words are posted more often than they were written. */
export function nothingHappensTwice(evidence: Evidence): void {
  const ran = new Set<string>();
  for (const { callId, name } of seen(evidence, 'run')) {
    ensure(!ran.has(callId) || toolNamed(evidence, name)?.idempotent, `${name} (${callId}) ran twice`);
    ran.add(callId);
  }
  const written = writtenResponses(evidence).flatMap(({ words }) => words);
  const posts = seen(evidence, 'post').map(({ text }) => text);
  for (const text of new Set(posts)) {
    const posted = posts.filter((other) => other === text).length;
    const times = written.join('\n').split(text).length - 1;
    ensure(posted <= times, `${JSON.stringify(text)} was written ${times} time(s) and posted ${posted}`);
  }
}

/** Each message is stored once. Sends keep their order, and so do steers. */
export function noMessageLost(evidence: Evidence): void {
  const stored = evidence.history.flatMap(({ kind, content }) => (kind === 'input' ? [textOf(content)] : []));
  const messages = seen(evidence, 'send', 'steer').map((each) => ({
    ...each,
    text: textOf(each.input).toWellFormed(),
  }));
  const latest = { send: -1, steer: -1 };
  for (const { type, text, index } of messages) {
    const what = `the message ${JSON.stringify(text)}`;
    const alike = messages.filter((other) => other.text === text);
    const times = stored.filter((other) => other === text).length;
    ensure(times <= alike.length, `${what} was stored ${times} times`);
    ensure(times > 0 || mayBeLost(evidence, index, text), `${what} was lost`);
    if (times === 0 || alike.length > 1) continue;
    ensure(stored.indexOf(text) > latest[type], `${what} was stored before an earlier one`);
    latest[type] = stored.indexOf(text);
  }
}

/** Every turn gets its result, unless its process dies. */
export function everyTurnEnds(evidence: Evidence): void {
  const endings = seen(evidence, 'result', 'crash');
  for (const { turn, index } of seen(evidence, 'send', 'turn')) {
    const ended = endings.some((ending) => ending.index > index && (ending.type === 'crash' || ending.turn === turn));
    const state = seen(evidence, 'rest').findLast((rest) => rest.turn === turn)?.state;
    ensure(ended, state ? `a turn got no result, and was left in ${state}` : 'a turn never began');
  }
}

const MOST_EXTRA_REQUESTS = 6;

/** A provider that rejects everything costs a turn six more requests at most, and changes nothing that is sent. */
export function hopelessRepairsAreHarmless(evidence: Evidence): void {
  let rejections = 0;
  for (const each of seen(evidence, 'turn', 'delivery', 'rejection', 'event')) {
    if (each.type === 'event') {
      const isKept = each.event.type === 'repaired' || each.event.type === 'compacted';
      ensure(!isKept || rejections === 0, 'a remedy was kept though no request was accepted');
    } else rejections = each.type === 'rejection' && each.blanket ? rejections + 1 : 0;
    ensure(rejections <= MOST_EXTRA_REQUESTS + 1, `a turn made ${rejections} requests that were all rejected`);
  }
}
