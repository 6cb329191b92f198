/** Replaces the workflows that version 0.1 left running. It reads their histories, so it needs none of their code. */
import { parseOptions } from '../options.ts';
import { carryOver } from '../remote/index.ts';
import type { Carried, SharedStore } from '../remote/index.ts';
import { remoteOptions } from './client.ts';
import { WORKFLOW } from './protocol.ts';

type Payloads = { payloads?: unknown[] | null } | null | undefined;

interface HistoryEvent {
  eventTime?: { seconds?: unknown } | null;
  workflowExecutionStartedEventAttributes?: { input?: Payloads } | null;
  workflowExecutionSignaledEventAttributes?: { input?: Payloads } | null;
  activityTaskCompletedEventAttributes?: { result?: Payloads } | null;
}

/** The part of Temporal's `Client` that `upgradeWorkflows` uses. */
export interface UpgradeClient {
  options: {
    loadedDataConverter: {
      payloadConverter: { fromPayload(payload: never): unknown };
      payloadCodecs: { decode(payloads: never[]): Promise<unknown[]> }[];
    };
  };
  workflow: {
    list(options: { query: string }): AsyncIterable<{ workflowId: string; taskQueue: string }>;
    getHandle(workflowId: string): {
      describe(): Promise<{ type: string; status: { name: string } }>;
      fetchHistory(): Promise<{ events?: HistoryEvent[] | null }>;
      terminate(reason: string): Promise<unknown>;
    };
    start(
      workflow: string,
      options: {
        workflowId: string;
        taskQueue: string;
        args: unknown[];
        workflowIdConflictPolicy: 'TERMINATE_EXISTING';
      },
    ): Promise<unknown>;
  };
}

/** The options of `upgradeWorkflows`. */
export interface UpgradeOptions {
  /** Temporal's `Client`. */
  client: UpgradeClient;
  store: SharedStore;
  /** Default `turnwright`. */
  taskQueue?: string;
}

type OldWake = Omit<NonNullable<Carried['wake']>, 'at'>;
type OldRequest = Exclude<Carried['requests'][number], string> & { wake?: OldWake };

/** What a run was handed by the one before it. */
interface OldState {
  inbox: OldRequest[];
  alarm?: { wake: OldWake; at: number };
}

/** What a worker told the workflow. */
interface OldReply {
  reports: { request?: string; event?: { type: string } }[];
  end?: { wake?: OldWake };
}

const OLD_WORKFLOW = 'turnwrightConversation';

/** Run it while no worker or client is up. It is safe to repeat, and resolves to how many workflows it replaced or ended. */
export async function upgradeWorkflows(options: UpgradeOptions): Promise<number> {
  const schema = remoteOptions.omit({ conversation: true, logger: true });
  const { store, taskQueue } = parseOptions('upgradeWorkflows', schema, options);
  const { client } = options;
  const query = `WorkflowType = '${OLD_WORKFLOW}' AND ExecutionStatus = 'Running'`;
  let upgraded = 0;
  for await (const { workflowId, ...listed } of client.workflow.list({ query })) {
    if (listed.taskQueue !== taskQueue) continue;
    const handle = client.workflow.getHandle(workflowId);
    // The list lags behind.
    const { type, status } = await handle.describe();
    if (type !== OLD_WORKFLOW || status.name !== 'RUNNING') continue;
    const carried = await carriedBy(client, (await handle.fetchHistory()).events ?? []);
    await carryOver(store, carried, (requests) => {
      if (!requests) return handle.terminate('turnwright was upgraded, and the conversation is idle');
      const args = [carried.conversation, requests];
      return client.workflow.start(WORKFLOW, {
        workflowId,
        taskQueue,
        args,
        workflowIdConflictPolicy: 'TERMINATE_EXISTING',
      });
    });
    upgraded++;
  }
  return upgraded;
}

async function carriedBy(client: UpgradeClient, events: HistoryEvent[]): Promise<Carried> {
  const start = events[0]?.workflowExecutionStartedEventAttributes?.input;
  const [conversation, state] = (await decoded(client, start)) as [string, OldState?];
  const due = state?.inbox.find(({ wake }) => wake)?.wake;
  let wake = due ? { ...due, at: 0 } : state?.alarm && { ...state.alarm.wake, at: state.alarm.at };
  const requests = new Map<string, Carried['requests'][number]>(
    state?.inbox.filter((request) => !request.wake).map((request) => [request.id, request]),
  );
  for (const event of events) {
    const signal = event.workflowExecutionSignaledEventAttributes;
    const [signalled = []] = (await decoded(client, signal?.input)) as [(OldRequest | string)[]?];
    // A client that was upgraded too soon has sent a bare id.
    for (const each of signalled) requests.set(typeof each === 'string' ? each : each.id, each);

    const [reply] = (await decoded(client, event.activityTaskCompletedEventAttributes?.result)) as [OldReply?];
    for (const { request, event: heard } of reply?.reports ?? []) {
      if (request) requests.delete(request);
      // Any turn takes the place of a wake-up.
      if (heard?.type === 'prepared') wake = undefined;
    }
    const asked = reply?.end?.wake;
    if (asked) wake = { ...asked, at: (Number(event.eventTime?.seconds) + asked.seconds) * 1000 };
  }
  return { conversation, requests: [...requests.values()], wake };
}

async function decoded({ options }: UpgradeClient, given: Payloads): Promise<unknown[]> {
  const { payloadConverter, payloadCodecs } = options.loadedDataConverter;
  let payloads = (given?.payloads ?? []) as never[];
  for (const codec of payloadCodecs.toReversed()) payloads = (await codec.decode(payloads)) as never[];
  return payloads.map((payload) => payloadConverter.fromPayload(payload));
}
