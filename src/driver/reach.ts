/** Finds one turn wherever it is: in this agent, with another owner, or only in the journal. */
import { readJournal } from '../conversation/journal.ts';
import type { UnfinishedTurn } from '../conversation/journal.ts';
import { whenLine } from '../conversation/line-watch.ts';
import { isShared } from '../conversation/line.ts';
import type { ConversationState } from '../conversation/live-context.ts';
import { deferred } from '../deferred.ts';
import { sleep } from '../platform/tasks.ts';
import { randomUUID } from '../platform/uuid.ts';
import type { SharedStore } from '../stores/shared.ts';
import { boxes, KEEP_MS, obey, runOf } from './control.ts';
import type { ControlRequest, Reply, TurnRequest } from './control.ts';
import type { TurnQueue } from './queue.ts';

/** The store's word on a turn. `unfinished` is undefined once that turn is over. */
export interface TurnStanding {
  unfinished: UnfinishedTurn | undefined;
  length: number;
  state: ConversationState;
}

interface Asking {
  request: TurnRequest;
  /** Returns true when it has heard enough. */
  hear(reply: Reply): boolean;
  signal?: AbortSignal;
}

/** Hands each reply to `hear`, and returns a function that stops. It calls `end` if no more can come. */
type Listen = (hear: (reply: Reply) => void, end: () => void) => (() => void) | void;

export async function standingOf({ settings }: TurnQueue, turn: string): Promise<TurnStanding> {
  const { journal, length, state } = await settings.store.peek(settings.conversation);
  const { unfinished } = readJournal(journal);
  return { unfinished: unfinished?.turn.id === turn ? unfinished : undefined, length, state };
}

/** An owner that lacks the turn is most often about to wind it up, resume it or leave, but may be compacting. */
export function beforeAskingAgain(tries: number): Promise<void> {
  return sleep(Math.min(10 * 2 ** tries, 500));
}

/** Puts a request to whoever owns the conversation, until enough is heard or they leave. False if nobody owns it. */
export async function ask(queue: TurnQueue, asking: Asking): Promise<boolean> {
  const { store, conversation } = queue.settings;
  const run = runOf(queue, asking.request.turn);
  if (run) return until(asking, (hear) => obey(queue, run, asking.request, hear)).then(() => true);
  if (!isShared(store)) return false;
  const [owner] = await store.line.places(conversation);
  if (owner !== undefined) await askByMail(store, { conversation, owner }, asking);
  return owner !== undefined;
}

async function askByMail(
  { mailbox, line }: SharedStore,
  { conversation, owner }: { conversation: string; owner: string },
  asking: Asking,
): Promise<void> {
  const { request, signal } = asking;
  const post = (body: ControlRequest): Promise<void> =>
    mailbox.post([{ id: body.id, box: boxes.control(owner), conversation, body, keepMs: KEEP_MS }]);
  const box = boxes.replies(request.id);
  await post(request);
  const { heard, enough } = await until(asking, (hear, end) => {
    const unfollow = mailbox.follow(box, 0, (reply) => hear(reply as Reply));
    const unwatch = whenLine(line, conversation, { holds: ({ first }) => first !== owner, act: end });
    return () => {
      unfollow();
      unwatch();
    };
  });
  if (!enough && signal?.aborted) await post({ type: 'unwatch', id: randomUUID(), request: request.id });
  // An owner posts its last answers before it leaves, but we may hear of its leaving first.
  else if (!enough) (await mailbox.read(box)).slice(heard).some((reply) => asking.hear(reply as Reply));
  void mailbox.discard(box).catch(() => {});
}

async function until(asking: Asking, listen: Listen): Promise<{ heard: number; enough: boolean }> {
  const { signal } = asking;
  const over = deferred();
  const end = (): void => over.resolve();
  const outcome = { heard: 0, enough: false };
  const stop = listen((reply) => {
    outcome.heard++;
    if ((outcome.enough ||= asking.hear(reply))) end();
  }, end);
  signal?.addEventListener('abort', end);
  if (!signal?.aborted) await over.promise;
  signal?.removeEventListener('abort', end);
  stop?.();
  return outcome;
}
