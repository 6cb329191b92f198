/**
 * What an agent does between turns. Every transition is in this file.
 *
 * Work waits in a queue, and is done one job at a time. A job is a turn, or a write that needs none, such as storing
 * the message of a turn that was stopped while it waited. An agent owns its conversation only while it has work: it
 * claims it for the first job after a rest, and again after a write has failed, waiting in line if another agent is at
 * work (conversation.ts has the rules). A job that finds an earlier owner's turn in the journal waits while that turn
 * is wound up. Only `resume` lets such a turn go on.
 *
 * Like the turn chart, it does no IO and has no timers. Its actions issue commands, and outcomes come back as events.
 */
import { setup } from 'xstate';
import type { SnapshotFrom } from 'xstate';
import { queueActions } from './actions.ts';
import { initialQueueContext } from './context.ts';
import type { QueueContext, QueuePolicy } from './context.ts';
import type { QueueEvent } from './events.ts';
import { queueGuards } from './guards.ts';

const next = { target: '#queue.taking', actions: 'proceed' } as const;
const findNothing = { ...next, actions: 'findNothing' } as const;
const start = [
  { guard: 'notOurs', target: 'running', actions: 'refuse' },
  { guard: 'hasUnfinishedTurn', target: 'winding_up', actions: 'windUp' },
  { target: 'running', actions: 'run' },
] as const;

/** The xstate machine that orders an agent's turns. */
export const queueMachine = setup({
  types: {} as { context: QueueContext; events: QueueEvent; input: Partial<QueuePolicy> | undefined },
  guards: queueGuards,
  actions: queueActions,
}).createMachine({
  id: 'queue',
  context: ({ input }) => initialQueueContext(input),
  initial: 'resting',
  on: {
    'turn.stopped': { guard: 'stopReaches', actions: 'stop' },
    close: { actions: 'close' },
    'wake.elapsed': { actions: 'noteWakeIsDue' },
  },
  states: {
    resting: {
      initial: 'idle',
      on: {
        queued: next,
        resume: { target: 'recovering', actions: 'proceed' },
        'wake.elapsed': { target: 'recovering', actions: 'noteWakeIsDue' },
        'turn.stopped': { guard: 'stopReaches', ...next, actions: 'stop' },
        close: { ...next, actions: 'close' },
      },
      states: {
        idle: {},
        sleeping: {},
        // A stop or a message that an outage kept out of the journal would die with the process.
        rewriting: { entry: 'rewrite', on: { rewritten: next } },
        closed: {},
      },
    },

    // Looking takes the conversation from nobody, and most often there is nothing to find.
    recovering: {
      initial: 'looking',
      states: {
        looking: {
          entry: 'look',
          on: { found: [{ guard: 'foundSomething', target: 'claiming', actions: 'claimLeftovers' }, findNothing] },
        },
        claiming: {
          on: {
            found: [
              { guard: 'wakeMustWait', ...next, actions: 'wakeLater' },
              { guard: 'nothingToAdopt', ...findNothing },
              { guard: 'foundWork', ...next, actions: 'adopt' },
              { guard: 'foundDueWake', ...next, actions: 'wakeUp' },
              { ...next, actions: 'adoptWake' },
            ],
          },
        },
      },
    },

    taking: {
      entry: 'take',
      on: {
        checked: [{ guard: 'mustClaim', target: 'claiming', actions: 'claim' }, ...start],
        emptied: [
          { guard: 'wakeIsDue', target: 'recovering', actions: 'proceed' },
          { guard: 'hasUnwritten', target: 'resting.rewriting', actions: 'rest' },
          { guard: 'isClosing', target: 'resting.closed', actions: 'restAndForget' },
          { guard: 'awaitsWake', target: 'resting.sleeping', actions: 'rest' },
          { target: 'resting.idle', actions: 'restAndForget' },
        ],
      },
    },

    claiming: {
      on: {
        checked: [
          { guard: 'closedWhileWaiting', target: 'leaving_line', actions: 'proceed' },
          { guard: 'parkedBehindUnfinishedTurn', target: 'running', actions: 'leaveUnbegun' },
          { guard: 'takeOverWaits', actions: 'takeOver' },
          { guard: 'mustWait', target: 'waiting_in_line', actions: 'waitInLine' },
          ...start,
        ],
      },
    },

    // A stop or a close doesn't wait for the other agent. The message is in the journal, and outlives its turn.
    waiting_in_line: {
      on: {
        'line.moved': [
          { guard: 'lostPlace', target: 'running', actions: 'refuseInLine' },
          { target: 'claiming', actions: 'claimAgain' },
        ],
        queued: { guard: 'takesOver', target: 'claiming', actions: 'takeOver' },
        'turn.stopped': { guard: 'stopReaches', actions: 'stopWaiting' },
        close: { target: 'leaving_line', actions: 'close' },
      },
    },

    // One more claim journals every message, whether or not the owner has left meanwhile.
    leaving_line: { entry: 'leaveLine', on: { checked: { target: 'running', actions: 'abandon' } } },

    winding_up: { on: { 'wound.up': { target: 'running', actions: 'runAfterWindUp' } } },

    running: {
      on: {
        'turn.ended': [
          { guard: 'wakeWasStopped', ...next, actions: 'eraseWake' },
          { guard: 'parks', ...next, actions: 'parkWaiting' },
          { guard: 'isClosing', ...next },
          { guard: 'canReaddress', target: 'following_up', actions: 'readdress' },
          { guard: 'canContinue', target: 'following_up', actions: 'carryOn' },
          { guard: 'askedForWake', ...next, actions: 'setWake' },
          next,
        ],
        'job.done': next,
      },
    },

    // A host that stops a turn as soon as it has the result races the follow-up, and must win.
    following_up: {
      on: {
        yielded: { ...next, actions: 'addFollowUp' },
        'turn.stopped': { guard: 'stopReaches', ...next },
        close: { ...next, actions: 'close' },
      },
    },
  },
});

/** The state of an agent's queue at one moment. */
export type QueueSnapshot = SnapshotFrom<typeof queueMachine>;
