/** Why each guard fires. Every clause follows "<guard> fired because". */
import { isRefusablyMarked } from '../../machines/calls.ts';
import type { LimitName } from '../messages/ending.ts';
import type { TurnMachineEvent } from '../../machines/events.ts';
import type { GuardName } from '../../machines/guards.ts';
import type { Repair, RepairCause } from '../../machines/repair.ts';
import type { MarkerKind } from '../messages/markers.ts';
import { callsIn, counted, grouped, hostActed, namesOf, settled } from './phrases.ts';
import type { Moment, Reason } from './phrases.ts';

type Sentence = (moment: Moment) => Reason;

/** For a guard that holds on one kind of event only. */
function on<Type extends TurnMachineEvent['type']>(_type: Type, sentence: (moment: Moment<Type>) => Reason): Sentence {
  return sentence as Sentence;
}

const MARKERS: Record<MarkerKind, string> = {
  empty: 'never arrived',
  not_json: 'are not JSON',
  array: 'are an array, not an object',
  number: 'are a number, not an object',
  string: 'are a string, not an object',
  boolean: 'are a boolean, not an object',
  null: 'are null',
  object: 'did not arrive whole and in order',
  too_large: 'are too large',
  repeated_key: 'repeat a key',
  too_deep: 'are nested too deeply',
};

const LIMITS: Record<LimitName, (limit: number) => string> = {
  rounds: (limit) => counted(limit, 'round'),
  tokens: (limit) => counted(limit, 'token'),
  timeMs: (limit) => `${grouped(limit)} ms`,
  repeats: (limit) => `${counted(limit, 'round')} in a row with the same calls`,
  answers: (limit) => `${counted(limit, 'answer')} that didn’t match the schema`,
  refusedRounds: (limit) => `${counted(limit, 'round')} in a row in which every call was refused`,
  pauses: (limit) => `${counted(limit, 'pause')} in a row by the provider`,
};

const ENDINGS: Partial<Record<string, string>> = {
  max_tokens: 'was cut off at the output limit',
  context_window: 'was cut off by a full context window',
  unknown: 'ended for an unknown reason',
};

const CAUSES: Record<RepairCause, string> = {
  over_budget: 'the context is over its budget',
  context_too_long: 'the provider called the context too long',
  request_too_large: 'the provider called the request too large',
  media_rejected: 'the provider rejected an image or a file',
  thinking_rejected: 'the provider rejected signed thinking',
  tool_rejected: 'the provider rejected a tool',
  rejected: 'the provider rejected the request without saying why',
  server_error: 'the provider keeps failing on a context with media that it has never accepted',
  refusal: 'the provider refused',
};

const RUNGS: Record<Repair['trying'], string> = {
  resend: 'it is sent once more as it is',
  dropThinking: 'earlier thinking is left out',
  dropNamedTools: 'that tool is no longer offered',
  dropNamedMedia: 'the media that it named gives way to notes',
  dropOldMedia: 'the older media gives way to notes',
  dropNewMedia: 'the newest media gives way to notes',
  dropAllMedia: 'all media gives way to notes',
  trim: 'it is shortened by notes in place of old results and media',
  summarize: 'it is shortened by a cut of the older rounds',
  summarizeAll: 'it is shortened by a cut of all that has been read',
  page: 'it is shortened by paging the newest results',
  withholdStaged: 'the new results are withheld',
  withholdResults: 'the new results are withheld',
  withholdUnanswered: 'earlier messages that were never answered are withheld',
  withholdResponse: 'what the agent last wrote is withheld',
  withholdNew: 'all that is new but the turn’s message is withheld',
  withholdAll: 'all that is new but the turn’s message is withheld from the shortened context',
  dropSummary: 'the summary is left out too',
  diagnose: 'small requests are made to find the cause',
};

const trying: Sentence = ({ after: { repair } }) => [
  'retry',
  repair ? `${CAUSES[repair.cause]}, so ${RUNGS[repair.trying]}` : 'a remedy is tried',
];

export const GUARD_SENTENCES: Record<GuardName, Sentence> = {
  isStale: ({ event }) => `${event.type} was about an earlier request, so it changes nothing`,

  alreadyEnded: () => [
    'recovery',
    'an earlier process had stored this turn’s last round, so only its end is left to store',
  ],
  hasRecoveredRound: (moment) =>
    moment.to === 'dropped'
      ? [
          'stop',
          `${hostActed(moment)} while the journal held a round from an earlier process, so that round is dropped`,
        ]
      : ['recovery', 'the journal holds a response that was never stored, so it is replayed without a new request'],
  onlyWindingUp: () => [
    'recovery',
    'an earlier process left this turn unfinished and a new one is waiting, so it ends here',
  ],
  canResumeLater: () => [
    'stop',
    'the host closed the agent while the journal held all of this turn, so it is parked for resume()',
  ],

  resultsMayBeRefused: () => [
    'retry',
    'the provider refused a request that held new tool results, so they are withheld and the request is made again',
  ],
  providerRefused: () => [
    'refusal',
    'the provider refused to go on, so the response is dropped and nothing in it runs',
  ],
  cutOffWithCalls: on('response.ended', ({ event }) => [
    'cut-off',
    `the response was cut off at the output limit while it held ${callsIn(event.calls)}, so no call in it runs, whole or not`,
  ]),
  unfinishedWithCalls: on('response.ended', ({ event }) => [
    'cut-off',
    `the response ${ENDINGS[event.stop] ?? 'left a block of calls open'} while it held ${callsIn(event.calls)}, so no call in it runs`,
  ]),
  hasMarkedInput: on('response.ended', ({ event }) => {
    const marked = event.calls.filter(isRefusablyMarked);
    const kinds = new Set(marked.map(({ marker = 'empty' }) => MARKERS[marker]));
    const refused = marked.length === 1 ? 'that call is' : 'those calls are';
    return [
      'refusal',
      `the arguments for ${namesOf(marked)} ${[...kinds].join(' or ')}, so ${refused} refused, never repaired`,
    ];
  }),
  hasCalls: on(
    'response.ended',
    ({ event }) => `the response arrived whole with ${callsIn(event.calls)} for the gate to judge`,
  ),
  miswroteCall: () => [
    'refusal',
    'the response tried to make a call and made none, so its words are not published and the model is asked to make it properly',
  ],

  canRetry: on('request.failed', ({ event: { retryAfterMs }, after }) => {
    const wait = retryAfterMs ? `the ${grouped(retryAfterMs)} ms that the provider asked for` : 'a wait';
    return [
      'retry',
      `the request failed in a way that may pass, so retry ${after.failures} of ${after.policy.retries} follows ${wait}`,
    ];
  }),
  hasFallback: ({ after }) => [
    'retry',
    `the request failed and this model can’t be retried, so fallback ${after.model} of ${after.policy.fallbacks} takes over`,
  ],
  canResend: trying,
  canDropThinking: trying,
  canDropMedia: trying,
  canDropTools: trying,
  canShortenContext: trying,
  canWithhold: trying,
  needsDiagnosis: trying,
  hasRemedy: trying,
  messageIsTheCause: () => [
    'failure',
    'the provider takes a plain request and not this turn’s message, so the turn fails and later requests leave that message out',
  ],

  tooLateForPrivacy: on('call.made', ({ event }) => [
    'refusal',
    `a tool called ${namesOf([event.call])} after the round’s words had been let out, so that call is refused`,
  ]),
  lastCallSettled: on('call.settled', (moment) => settled(moment, ', and no other call is open')),
  wordsAreDecided: () => 'no open call could change who may hear the round’s words, so they are routed',
  onlyAwaitsHost: () => 'every open call waits for the host’s decision',
  noToolIsAtWork: () => ['stop', 'the agent is closing and no tool is at work, so the turn is parked for resume()'],
  parkedWhileCommitting: () => [
    'stop',
    'the agent began closing during the commit, so the round is stored and the turn is parked for resume()',
  ],
  onlyAwaitsApproval: () => [
    'stop',
    'the host closed the agent while every open call awaited approval, so the turn is parked for resume()',
  ],

  stoppedAtReady: (moment) => [
    'stop',
    `${hostActed(moment)} after the round was complete but before its commit began, so the round is dropped`,
  ],
  stoppedWhileCommitting: () => [
    'stop',
    'a stop came during the commit, so the round is stored and nothing follows it',
  ],
  finalRound({ before: { round } }) {
    if (round.cutOff)
      return 'a round that was cut off is a turn’s last, and it is now stored with none of its calls run';
    const ending = round.stop && ENDINGS[round.stop];
    return ending
      ? ['cut-off', `the response ${ending} and held no calls, so it is stored as it is and the turn ends`]
      : 'the stored response made no calls, so the turn is complete';
  },
  toolEndedTurn: () => 'a tool asked for the turn to end, so no request follows the stored round',
  limitReached({ after: { ending, policy } }) {
    const name = ending?.limit;
    const limit = name ? `its limit of ${LIMITS[name](policy.limits[name] ?? 0)}` : 'a limit';
    return ['limit', `the turn has reached ${limit}, so it ends with this round stored`];
  },
  overBudget: on('prepared', ({ event, after: { policy } }) => [
    'limit',
    `the context holds about ${counted(event.contextTokens, 'token')} against a budget of ${grouped(Math.min(policy.contextBudget ?? Infinity, event.window ?? Infinity))}, so it is shortened first`,
  ]),
  sessionContinues: () => 'the round is stored and the model’s session can go on with exactly those messages',

  dropIsTold: () => 'the agent would otherwise not know what became of its response, so a notice says',
  endsAsStopped: () => 'nothing is left to post or write, and it was a stop that ended the turn',
  endsAsFailed: () => 'nothing is left to post or write, and it was a failure that ended the turn',
};
