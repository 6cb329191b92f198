/**
 * One conversation. This file runs in Temporal's sandbox.
 *
 * While there is work, the conversation has a session on one worker. The workflow feeds that worker's reports to the
 * turn machine, and sends the machine's commands back in a `perform` activity, one at a time. No activity is ever
 * retried: if one fails, the next session claims the conversation and recovers from the journal.
 */
import {
  condition,
  continueAsNew,
  defineQuery,
  defineSignal,
  isCancellation,
  proxyActivities,
  proxyLocalActivities,
  setHandler,
  sleep,
  uuid4,
  workflowInfo,
} from '@temporalio/workflow';
import type { Wake } from '../driver/queue.ts';
import { REQUESTS_SIGNAL, SNAPSHOT_QUERY, TURNS_QUERY } from './protocol.ts';
import type { Activities, Opening, Orders, RemoteSnapshot, Reply, Report, Request } from './protocol.ts';
import type { SessionAddress, SessionEnd } from './protocol.ts';
import { step } from './step.ts';

/** All that a run hands to the next when it continues as new. */
interface State {
  /** The requests that no worker has answered. */
  inbox: Request[];
  /** The turns that have not ended, oldest first, and the machines of those that have started. */
  turns: string[];
  snapshots: Record<string, RemoteSnapshot>;
  lastEnded?: { turn: string; snapshot: RemoteSnapshot };
  session?: SessionAddress;
  /** What the machines have issued since the last `perform`. */
  commands: Orders['commands'];
  left: SessionEnd['type'];
  /** Sessions lost since a round was last committed. */
  losses: number;
  alarm?: { wake: Wake; at: number };
}

/** Far below Temporal's limit, since a worker that takes over replays the whole run. */
const EVENTS_PER_RUN = 1000;
const REQUESTS_PER_ACTIVITY = 1000;
const LONGEST_BACKOFF_MS = 60_000;

const { locate } = proxyLocalActivities<Activities>({ startToCloseTimeout: '1 minute' });

export async function turnwrightConversation(conversation: string, carried?: State): Promise<void> {
  const state = carried ?? { inbox: [], turns: [], snapshots: {}, commands: [], left: 'idle', losses: 0 };
  const news = { undelivered: false };
  setHandler(defineSignal<[Request[]]>(REQUESTS_SIGNAL), (requests) => {
    for (const request of requests) {
      state.inbox.push(request);
      if (request.type === 'send') state.turns.push(request.id);
    }
    news.undelivered = true;
  });
  setHandler(defineQuery<RemoteSnapshot | undefined, [string]>(SNAPSHOT_QUERY), (turn) =>
    state.lastEnded?.turn === turn ? state.lastEnded.snapshot : state.snapshots[turn],
  );
  setHandler(defineQuery<string[]>(TURNS_QUERY), () => {
    const started = (turn: string): number => Number(turn in state.snapshots);
    const shown = state.turns.filter((turn) => !state.snapshots[turn]?.context.windingUp);
    return shown.sort((a, b) => started(b) - started(a));
  });

  while (workflowInfo().historyLength < EVENTS_PER_RUN && !workflowInfo().continueAsNewSuggested) {
    let opening: Opening | undefined;
    if (!state.session) {
      await untilThereIsWork(state);
      state.session = { id: uuid4(), ...(await locate()) };
      opening = openingOf(conversation, state);
    }
    const { reports, end } = await exchange(state, state.session, opening, news);
    for (const report of reports) hear(state, report);
    if (end) endSession(state, end);
  }
  await continueAsNew<typeof turnwrightConversation>(conversation, state);
}

async function untilThereIsWork(state: State): Promise<void> {
  const { left, losses, alarm } = state;
  const hasRequests = (): boolean => state.inbox.length > 0;
  if (left === 'lost') {
    if (losses > 1) await sleep(Math.min(250 * 2 ** losses, LONGEST_BACKOFF_MS));
  } else if (!alarm) await condition(hasRequests);
  else if (!(await condition(hasRequests, Math.max(alarm.at - Date.now(), 1)))) {
    state.inbox.push({ type: 'wake', id: uuid4(), wake: alarm.wake });
    state.alarm = undefined;
  }
}

function openingOf(conversation: string, { inbox, turns, snapshots, left }: State): Opening {
  const offered = new Set(inbox.map(({ id }) => id));
  return { conversation, resume: left !== 'idle', taken: turns.filter((turn) => !offered.has(turn)), snapshots };
}

/** One `perform`. It carries every request so far, so no command overtakes a stop that the workflow has seen. */
async function exchange(
  state: State,
  { id: session, queue, deadAfterMs }: SessionAddress,
  opening: Opening | undefined,
  news: { undelivered: boolean },
): Promise<Reply> {
  const { perform, deliver } = proxyActivities<Activities>({
    taskQueue: queue,
    scheduleToStartTimeout: deadAfterMs,
    heartbeatTimeout: deadAfterMs,
    // A tool may take any time. It is the heartbeat that shows a worker to be dead.
    startToCloseTimeout: '365 days',
    retry: { maximumAttempts: 1 },
  });
  const requests = (): Request[] => {
    news.undelivered = false;
    return state.inbox.slice(0, REQUESTS_PER_ACTIVITY);
  };
  let replied = false;
  let delivering = false;
  const reply = perform({ session, opening, requests: requests(), commands: state.commands.splice(0) })
    .catch((error: unknown): Reply => {
      if (isCancellation(error)) throw error;
      return { reports: [], end: { type: 'lost' } };
    })
    .finally(() => (replied = true));
  for (;;) {
    await Promise.race([reply, condition(() => replied || (news.undelivered && !delivering))]);
    if (replied) return reply;
    delivering = true;
    void deliver({ session, requests: requests() })
      .catch(() => (news.undelivered = true))
      .finally(() => (delivering = false));
  }
}

function hear(state: State, report: Report): void {
  if (report.type === 'answered') {
    state.inbox = state.inbox.filter(({ id }) => id !== report.request);
    return;
  }
  const { turn } = report;
  const before = state.snapshots[turn];
  if (report.type === 'ended') {
    state.turns = state.turns.filter((other) => other !== turn);
    if (before && !before.context.windingUp) state.lastEnded = { turn, snapshot: before };
    delete state.snapshots[turn];
    return;
  }
  if (report.type === 'started') {
    if (!state.turns.includes(turn)) state.turns.push(turn);
    state.alarm = undefined;
  } else if (report.event.type === 'round.committed') state.losses = 0;
  const next = report.type === 'started' ? step({ input: report.input }) : before && step(before, report.event);
  if (!next) return;
  state.snapshots[turn] = next.snapshot;
  if (next.commands.length > 0) state.commands.push({ turn, commands: next.commands });
}

function endSession(state: State, end: SessionEnd): void {
  state.session = undefined;
  state.commands = [];
  state.left = end.type;
  state.losses = end.type === 'lost' ? state.losses + 1 : 0;
  if (end.type === 'idle' && end.wake) state.alarm = { wake: end.wake, at: Date.now() + end.wake.seconds * 1000 };
}
