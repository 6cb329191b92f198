/**
 * One turn of an agent. Every transition is in this file.
 *
 * A turn is a series of rounds. A round is one response and a result for each of its calls. It is open from
 * `streaming` to `boundary.ready`, and then meets one of two fates: the transition marked COMMIT stores it whole,
 * or `dropped` gives it up and tells the agent what became of each call.
 *
 * The machine does no IO and has no timers. Its actions (steps.ts) emit commands, a driver carries them out, and the
 * outcomes come back as events. Where an event has several transitions, the first whose guard (guards.ts) holds wins.
 * No state is left through `always`, so subscribers see every one of them, and may stop the turn in it.
 */
import { setup } from 'xstate';
import type { SnapshotFrom } from 'xstate';
import { actions } from './actions.ts';
import type { Command } from './commands.ts';
import { initialContext } from './context.ts';
import type { TurnContext, TurnInput } from './context.ts';
import type { TurnMachineEvent } from './events.ts';
import { guards } from './guards.ts';

const ifStale = { guard: 'isStale', actions: 'ignore' } as const;
const dropRound = { target: '#turn.dropped', actions: 'stop' } as const;
const endStopped = { target: '#turn.stopped', actions: 'stop' } as const;
const park = { target: '#turn.stopped', actions: 'park' } as const;
const complete = { target: '#turn.completed', actions: 'endAfterCommit' } as const;
const trimContext = { guard: 'overBudget', target: '#turn.restarting', actions: 'trimContext' } as const;
const backOff = { guard: 'canRetry', target: 'backoff', actions: 'backOff' } as const;
const fallBack = { guard: 'hasFallback', target: 'restarting', reenter: true, actions: 'fallBack' } as const;
// A stop races the commit. At ready the stop wins, though every result is in. Once the write has begun the commit wins,
// since a write can't be called back, and the stop only keeps anything from following it.
const stopAtBoundary = [{ guard: 'stoppedAtReady', ...dropRound }, { actions: 'stop' }] as const;
const afterDrop = [
  { guard: 'droppedByStop', target: 'stopped' },
  { guard: 'droppedByRefusal', target: 'completed' },
  { target: 'failed' },
] as const;

/** The xstate machine of which each turn is one actor. */
export const turnMachine = setup({
  types: {} as { context: TurnContext; events: TurnMachineEvent; input: TurnInput | undefined; emitted: Command },
  guards,
  actions,
}).createMachine({
  id: 'turn',
  context: ({ input }) => initialContext(input),
  initial: 'preparing',
  on: {
    // No notice can be written. The journal keeps the open round for whoever owns the conversation next.
    'store.lost': { target: '.failed', actions: 'abandon' },
    '*': { actions: 'ignore' },
  },
  states: {
    preparing: {
      entry: 'prepare',
      on: {
        prepared: [
          { guard: 'hasRecoveredRound', target: 'streaming' },
          { guard: 'alreadyEnded', target: 'completed' },
          { guard: 'onlySettling', target: 'stopped', actions: 'endAfterCommit' },
          trimContext,
          { target: 'streaming' },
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
          { guard: 'resultsMayBeRefused', target: 'restarting', actions: 'withholdResults' },
          { guard: 'providerRefused', target: 'dropped', actions: 'refuse' },
          // A cut-off beats a marker: the cut explains the broken arguments, and the model needs to hear the cause.
          { guard: 'cutOffWithCalls', target: 'boundary', actions: 'refuseEveryCall' },
          { guard: 'unfinishedWithCalls', target: 'boundary', actions: 'refuseEveryCall' },
          { guard: 'hasMarkedInput', target: 'waiting_for_tools', actions: 'refuseMarkedCalls' },
          { guard: 'hasCalls', target: 'waiting_for_tools', actions: 'judgeCalls' },
          { target: 'boundary', actions: 'acceptAnswer' },
        ],
        'request.failed': [
          ifStale,
          { guard: 'canShortenContext', target: 'restarting', actions: 'shortenContext' },
          backOff,
          fallBack,
          { target: 'dropped', actions: 'fail' },
        ],
        stop: dropRound,
        close: [{ guard: 'canResumeLater', ...park }, dropRound],
      },
    },

    waiting_for_tools: {
      entry: 'routeIfDecided',
      on: {
        'call.made': [ifStale, { actions: 'addCall' }],
        'call.asked': [ifStale, { actions: 'awaitApproval' }],
        'call.passed': [ifStale, { actions: 'queueCall' }],
        'call.approved': [ifStale, { actions: 'queueCall' }],
        'call.denied': [ifStale, { actions: 'denyCall' }],
        'call.settled': [
          ifStale,
          { guard: 'lastCallSettled', target: 'boundary', actions: 'settleCall' },
          { actions: ['settleCall', 'routeIfDecided'] },
        ],
        stop: dropRound,
        close: [{ guard: 'onlyAwaitsApproval', ...park }, dropRound],
      },
    },

    boundary: {
      initial: 'ready',
      on: { stop: stopAtBoundary, close: stopAtBoundary },
      states: {
        ready: {
          entry: ['routeIfDecided', 'build'],
          on: {
            // COMMIT: the only transition that stores a round.
            'round.built': { target: 'committing', actions: 'commit' },
          },
        },
        committing: {
          on: {
            'round.committed': [
              { guard: 'stoppedWhileCommitting', target: '#turn.stopped' },
              { guard: 'onlySettling', target: '#turn.stopped', actions: 'endAfterCommit' },
              { guard: 'finalRound', ...complete },
              { guard: 'toolEndedTurn', ...complete },
              { guard: 'limitReached', ...complete },
              trimContext,
              { guard: 'sessionContinues', target: '#turn.resuming' },
              { target: '#turn.restarting' },
            ],
          },
        },
      },
    },

    resuming: {
      entry: 'resume',
      on: { 'session.ready': 'streaming', stop: endStopped, close: endStopped },
    },

    restarting: {
      entry: 'restart',
      on: {
        'session.ready': { target: 'streaming', actions: 'countTokens' },
        'request.failed': [ifStale, backOff, fallBack, { target: 'failed', actions: 'fail' }],
        stop: endStopped,
        close: endStopped,
      },
    },

    backoff: {
      on: { 'backoff.elapsed': 'restarting', stop: endStopped, close: endStopped },
    },

    dropped: {
      entry: 'drop',
      on: {
        'round.dropped': afterDrop,
        // A stop is never a failure, even if its notice can't be written.
        'store.lost': afterDrop,
        stop: { actions: 'halt' },
        close: { actions: 'halt' },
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
