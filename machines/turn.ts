/**
 * One turn of an agent. Every transition is in this file.
 *
 * A turn is a series of rounds. A round is one response and a result for each of its calls. It is open from
 * `streaming` to `boundary.ready`, and then meets one of two fates: the transition marked COMMIT stores it whole,
 * or `dropped` gives it up and tells the agent what became of each call. Every ending passes through `finalizing`,
 * which makes the last posts and the last write, so that nothing is done for a turn once it is in a final state.
 *
 * The machine does no IO and has no timers. Its actions (actions.ts) issue commands, a driver carries them out, and the
 * outcomes come back as events. Where an event has several transitions, the first whose guard (guards.ts) holds wins.
 * No state is left through `always`, so subscribers see every one of them, and may stop the turn in it.
 */
import { setup } from 'xstate';
import type { SnapshotFrom } from 'xstate';
import { actions } from './actions.ts';
import { initialContext } from './context.ts';
import type { TurnContext, TurnInput } from './context.ts';
import { outputOf } from './endings.ts';
import type { TurnOutput } from './endings.ts';
import type { TurnMachineEvent } from './events.ts';
import { guards } from './guards.ts';

const ifStale = { guard: 'isStale', actions: 'ignore' } as const;
const dropRound = { target: '#turn.dropped', actions: 'stop' } as const;
const endStopped = { target: '#turn.finalizing', actions: 'stop' } as const;
const park = { target: '#turn.finalizing', actions: 'park' } as const;
const end = { target: '#turn.finalizing', actions: 'endWithRound' } as const;
const finalize = { target: '#turn.finalizing', actions: 'proceed' } as const;
const request = { target: 'streaming', actions: 'proceed' } as const;
const remedy = { target: '#turn.restarting', reenter: true, actions: 'tryRemedy' } as const;
const trimContext = { guard: 'overBudget', ...remedy } as const;
const backOff = { guard: 'canRetry', target: 'backoff', actions: 'backOff' } as const;
const fallBack = { guard: 'hasFallback', target: 'restarting', reenter: true, actions: 'fallBack' } as const;
// A stop races the commit. At ready the stop wins, though every result is in. Once the write has begun the commit wins,
// since a write can't be called back, and the stop only keeps anything from following it.
const stopAtBoundary = [{ guard: 'stoppedAtReady', ...dropRound }, { actions: 'stop' }] as const;
const stopLate = { actions: 'stopLate' } as const;

/** The xstate machine of which each turn is one actor. */
export const turnMachine = setup({
  types: {} as { context: TurnContext; events: TurnMachineEvent; input: TurnInput | undefined; output: TurnOutput },
  guards,
  actions,
}).createMachine({
  id: 'turn',
  context: ({ input }) => initialContext(input),
  output: ({ context }) => outputOf(context),
  initial: 'preparing',
  on: {
    // No notice can be written. The journal keeps the open round for whoever owns the conversation next.
    'store.lost': { target: '.finalizing', actions: 'loseStore' },
    // The journal holds all that a turn has done, so in most states it can be left at once.
    park: { target: '.finalizing', actions: 'park' },
    '*': { actions: 'ignore' },
  },
  states: {
    preparing: {
      entry: 'prepare',
      on: {
        prepared: [
          { guard: 'hasRecoveredRound', ...request },
          { guard: 'alreadyEnded', ...finalize },
          { guard: 'onlyWindingUp', target: 'finalizing', actions: 'windUp' },
          trimContext,
          request,
        ],
        stop: [{ guard: 'hasRecoveredRound', ...dropRound }, endStopped],
        close: [{ guard: 'canResumeLater', ...park }, endStopped],
      },
    },

    streaming: {
      entry: 'request',
      on: {
        'response.ended': [
          ifStale,
          { guard: 'resultsMayBeRefused', ...remedy },
          { guard: 'providerRefused', target: 'dropped', actions: 'refuse' },
          // A cut-off beats a marker: the cut explains the broken arguments, and the model needs to hear the cause.
          { guard: 'cutOffWithCalls', target: 'boundary', actions: 'refuseEveryCall' },
          { guard: 'unfinishedWithCalls', target: 'boundary', actions: 'refuseEveryCall' },
          { guard: 'hasMarkedInput', target: 'waiting_for_tools', actions: 'refuseMarkedCalls' },
          { guard: 'hasCalls', target: 'waiting_for_tools', actions: 'judgeCalls' },
          { guard: 'miswroteCall', target: 'boundary', actions: 'askForProperCall' },
          { target: 'boundary', actions: 'acceptAnswer' },
        ],
        'request.failed': [
          ifStale,
          backOff,
          fallBack,
          // The order of these is that of the cause's ladder (repair.ts), so at most one holds.
          { guard: 'canResend', ...remedy },
          { guard: 'canDropThinking', ...remedy },
          { guard: 'canDropMedia', ...remedy },
          { guard: 'canDropTools', ...remedy },
          { guard: 'canShortenContext', ...remedy },
          { guard: 'canWithhold', ...remedy },
          { guard: 'needsDiagnosis', target: 'diagnosing', actions: 'tryRemedy' },
          { target: 'dropped', actions: 'fail' },
        ],
        'request.declined': [ifStale, { target: 'finalizing', actions: 'endByHook' }],
        stop: dropRound,
        close: [{ guard: 'canResumeLater', ...park }, dropRound],
      },
    },

    waiting_for_tools: {
      entry: 'routeIfDecided',
      on: {
        'call.made': [ifStale, { guard: 'tooLateForPrivacy', actions: 'refuseLateCall' }, { actions: 'addCall' }],
        'call.asked': [ifStale, { actions: ['awaitApproval', 'announceIfWaiting'] }],
        'call.passed': [ifStale, { actions: ['queueCall', 'announceIfWaiting'] }],
        'call.cleared': [ifStale, { actions: 'judgeAgain' }],
        'call.delegated': [ifStale, { actions: ['noteWaiting', 'announceIfWaiting'] }],
        'call.approved': [ifStale, { actions: ['queueCall', 'announceIfWaiting'] }],
        'call.denied': [ifStale, { actions: 'denyCall' }],
        'call.settled': [
          ifStale,
          { guard: 'lastCallSettled', target: 'boundary', actions: 'settleCall' },
          { actions: ['settleCall', 'routeIfDecided', 'announceIfWaiting'] },
        ],
        stop: dropRound,
        close: [{ guard: 'onlyAwaitsApproval', ...park }, dropRound],
        park: [
          { guard: 'noToolIsAtWork', ...park },
          { target: 'parking', actions: 'giveGrace' },
        ],
      },
    },

    // Running tools may finish, and nothing new begins.
    parking: {
      on: {
        'call.made': [ifStale, { actions: 'holdCall' }],
        'call.settled': [ifStale, { guard: 'noToolIsAtWork', ...park }, { actions: 'noteSettled' }],
        'call.delegated': [ifStale, { guard: 'noToolIsAtWork', ...park }, { actions: 'noteWaiting' }],
        'grace.elapsed': park,
        stop: dropRound,
      },
    },

    boundary: {
      initial: 'ready',
      on: { stop: stopAtBoundary, close: stopAtBoundary },
      states: {
        ready: {
          entry: 'build',
          on: {
            // COMMIT: the only transition that stores a round.
            'round.built': { target: 'committing', actions: 'commit' },
          },
        },
        committing: {
          on: {
            park: { actions: 'parkLater' },
            'round.committed': [
              { guard: 'stoppedWhileCommitting', ...finalize },
              { guard: 'onlyWindingUp', ...end },
              { guard: 'finalRound', ...end },
              { guard: 'toolEndedTurn', ...end },
              { guard: 'limitReached', ...end },
              { guard: 'parkedWhileCommitting', ...park },
              trimContext,
              { guard: 'sessionContinues', target: '#turn.resuming', actions: 'resume' },
              { target: '#turn.restarting', actions: 'proceed' },
            ],
          },
        },
      },
    },

    resuming: {
      on: { 'session.ready': request, stop: endStopped, close: endStopped },
    },

    restarting: {
      entry: 'restart',
      on: {
        'session.ready': [trimContext, { target: 'streaming', actions: 'useRemedy' }],
        'request.failed': [
          ifStale,
          backOff,
          fallBack,
          // Only a summary can fail here.
          { target: 'restarting', reenter: true, actions: 'dropUnsummarized' },
        ],
        stop: endStopped,
        close: endStopped,
      },
    },

    diagnosing: {
      entry: 'diagnose',
      on: {
        diagnosed: [
          // A turn never answers as if it had read a message that was withheld.
          { guard: 'messageIsTheCause', target: 'finalizing', actions: 'withholdMessage' },
          { guard: 'hasRemedy', ...remedy },
          { target: 'finalizing', actions: 'fail' },
        ],
        stop: endStopped,
        close: endStopped,
      },
    },

    backoff: {
      on: { 'backoff.elapsed': { target: 'restarting', actions: 'proceed' }, stop: endStopped, close: endStopped },
    },

    dropped: {
      entry: 'drop',
      // The ending is known, so it stands even if its notice can't be written: a stop is never a failure.
      on: {
        'round.dropped': finalize,
        'store.lost': finalize,
        stop: stopLate,
        close: stopLate,
        park: { actions: 'proceed' },
      },
    },

    finalizing: {
      entry: 'finalize',
      on: {
        finalized: [
          { guard: 'endsAsStopped', target: 'stopped', actions: 'proceed' },
          { guard: 'endsAsFailed', target: 'failed', actions: 'proceed' },
          { target: 'completed', actions: 'proceed' },
        ],
        'store.lost': { actions: 'proceed' },
        stop: stopLate,
        close: stopLate,
        park: { actions: 'proceed' },
      },
    },

    completed: { type: 'final', entry: 'finish' },
    stopped: { type: 'final', entry: 'finish' },
    failed: { type: 'final', entry: 'finish' },
  },
});

/** The type of `turnMachine`, and of what its `provide` returns. */
export type TurnMachine = typeof turnMachine;

/** A turn's state and context at one moment. It holds no text, arguments or results. */
export type TurnSnapshot = SnapshotFrom<TurnMachine>;
