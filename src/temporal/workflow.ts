/**
 * One conversation, while it has work or a wake-up. This file runs in Temporal's sandbox.
 *
 * A run is one `stay` activity, which Temporal places on a worker and tries again on another if its heartbeats stop.
 * Workflows that are running replay this code, so test/services/histories holds recorded ones that it must keep to.
 */
import {
  condition,
  continueAsNew,
  defineQuery,
  defineSignal,
  proxyActivities,
  proxyLocalActivities,
  setHandler,
} from '@temporalio/workflow';
import { SUBMIT_SIGNAL, UNANSWERED_QUERY } from './protocol.ts';
import type { Activities } from './protocol.ts';

const { deadAfterMs } = proxyLocalActivities<Activities>({ startToCloseTimeout: '1 minute' });

export async function turnwrightSupervisor(conversation: string, requests: string[] = []): Promise<void> {
  setHandler(defineSignal<[string[]]>(SUBMIT_SIGNAL), (ids) => void requests.push(...ids));
  setHandler(defineQuery<string[]>(UNANSWERED_QUERY), () => requests);

  // Nothing limits the wait for a worker, or the length of a turn. Only a missing heartbeat counts against it.
  const { stay } = proxyActivities<Activities>({
    heartbeatTimeout: await deadAfterMs(),
    startToCloseTimeout: '365 days',
    retry: { initialInterval: '250 ms', maximumInterval: '1 minute' },
  });
  const outcome = await stay(conversation, requests);
  const answered = new Set(outcome.answered);
  requests = requests.filter((id) => !answered.has(id));

  if (requests.length === 0 && outcome.nextInMs === undefined) return;
  if (requests.length === 0 && outcome.nextInMs) await condition(() => requests.length > 0, outcome.nextInMs);
  await continueAsNew<typeof turnwrightSupervisor>(conversation, requests);
}
