/** What each event leads to where no guard decides: because its transition has none, or because none held. */
import { isOpen } from '../../machines/calls.ts';
import type { TurnMachineEvent } from '../../machines/events.ts';
import { label } from '../messages/quote.ts';
import { counted, grouped, hostActed, settled, theCall } from './phrases.ts';
import type { Moment, Reason } from './phrases.ts';

const ENDING_IS_KNOWN = ['dropped', 'finalizing'];

export const EVENT_SENTENCES: { [Type in TurnMachineEvent['type']]: (moment: Moment<Type>) => Reason } = {
  prepared: () => 'the conversation is ready, so the first request is made',
  'response.ended': () => 'the response holds no calls, so it goes straight to the boundary',
  'request.failed': (moment) =>
    moment.from === 'restarting'
      ? ['retry', 'no summary could be had, so the older rounds are left out with a notice']
      : ['failure', `no guard held, because ${whyNoRetry(moment)}, so the turn fails`],
  'call.made': ({ event }) => `a tool called ${label(event.call.name)}, and that call goes to the gate like any other`,
  'call.asked': (moment) => `${theCall(moment)} passed the gate’s checks, and waits for approval`,
  'call.passed': (moment) => `${theCall(moment)} passed the gate, and runs when its place comes`,
  'call.approved': (moment) => `the host approved ${theCall(moment)}, which runs when its place comes`,
  'call.cleared': (moment) => `the host approved ${theCall(moment)}, and is now asked for its answer`,
  'call.delegated': (moment) =>
    `the sub-agent of ${theCall(moment)} ${moment.event.waiting ? 'only waits for the host' : 'is at work again'}`,
  'request.declined': () => 'the host’s beforeRequest hook ended the turn, so no request is made',
  'call.denied': (moment) => ['refusal', `the host denied approval for ${theCall(moment)}, so it never starts`],
  'call.settled': (moment) =>
    settled(moment, `, leaving ${counted(moment.after.round.calls.filter(isOpen).length, 'call')} open`),
  'round.built': ({ after }) =>
    after.round.mistake === 'answer'
      ? [
          'retry',
          'the answer doesn’t match the schema that the host gave, so it is stored but can’t be the turn’s output',
        ]
      : 'the round is complete and no stop has come, so its one write begins',
  'round.committed': () => 'the round is stored, but the model’s session can’t go on with it, so a new one is opened',
  'round.dropped': () => 'the round is given up, so only the turn’s last posts and write are left',
  finalized: () =>
    'nothing is left to post or write, and neither a stop nor a failure ended the turn, so it is complete',
  diagnosed: () => ['failure', 'no remedy is left that could make the provider take the request, so the turn fails'],
  'session.ready': () => 'the session is ready, so the next request is made',
  'backoff.elapsed': () => 'the wait is over, so a new session is opened',
  stop: stopped,
  close: stopped,
  park: ({ from, to }) => {
    if (to === 'parking') return ['stop', 'the agent is closing, so running tools may finish and nothing new begins'];
    return from === to
      ? 'the agent is closing, and the turn first finishes what it is storing'
      : ['stop', 'the agent is closing, so the turn is parked for resume()'];
  },
  'grace.elapsed': () => ['stop', 'the running tools have had their time, so they are aborted and the turn is parked'],
  'store.lost': ({ event, from }) => {
    if (event.busy) return ['failure', 'another turn is running and the host chose not to wait, so nothing is stored'];
    const cause = event.superseded ? 'another agent took the conversation' : 'nothing more could be stored';
    const outcome = ENDING_IS_KNOWN.includes(from)
      ? 'but the turn’s ending stands'
      : 'which no guard can get round, so the turn fails';
    return ['failure', `${cause}, ${outcome} and its journal is kept`];
  },
};

function whyNoRetry({
  event: { failure, retryAfterMs = 0 },
  before: { policy, failures },
}: Moment<'request.failed'>): string {
  if (failure === 'fatal') return 'the request failed in a way that another attempt would not mend';
  if (failure === 'out_of_credit') return 'the account’s credit is spent and no fallback is left';
  if (failure === 'context_too_long' && !policy.compacts) return 'the context is too long and shortening is off';
  if (failure !== 'transient') return 'the provider rejected the request and no remedy is left';
  const cause =
    retryAfterMs > policy.longestWaitMs
      ? `the provider asked for a wait of ${grouped(retryAfterMs)} ms, which is over the limit,`
      : `the request failed ${counted(failures + 1, 'time')}, which uses up its retries,`;
  return `${cause} and no fallback is left`;
}

function stopped(moment: Moment<'stop' | 'close'>): Reason {
  const { from, to } = moment;
  const acted = `${hostActed(moment)} in ${from}`;
  if (ENDING_IS_KNOWN.includes(from))
    return `${acted}, where the ending is already known, so it only keeps more from being posted`;
  if (from === to) return ['stop', `${acted}, where a write can’t be called back, so the round is stored first`];
  const outcome = to === 'dropped' ? 'the open round is dropped' : 'the turn ends at once, with no round to drop';
  return ['stop', `${acted}, where that needs no guard, so ${outcome}`];
}
