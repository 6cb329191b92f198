import { createHash } from 'node:crypto';
import { z } from 'zod';
import { parseOptions } from '../options.ts';
import { clientOf, clientOptions } from '../remote/index.ts';
import type { Logger, RemoteConversation, SharedStore, Supervisor } from '../remote/index.ts';
import { SUBMIT_SIGNAL, UNANSWERED_QUERY, WORKFLOW } from './protocol.ts';
import { taskQueueOption } from './worker.ts';

/** The part of Temporal's `Client` that `remoteAgent` uses. */
export interface TemporalClient {
  workflow: {
    signalWithStart(
      workflow: string,
      options: { workflowId: string; taskQueue: string; args: [string]; signal: string; signalArgs: [string[]] },
    ): Promise<{ signaledRunId: string }>;
    getHandle(workflowId: string): { query<Answer>(name: string): Promise<Answer> };
  };
}

/** The options of `remoteAgent`. */
export interface RemoteAgentOptions {
  /** Temporal's `Client`. */
  client: TemporalClient;
  /** The store that the workers' agents use. */
  store: SharedStore;
  /** Default `main`. */
  conversation?: string;
  /** Default `turnwright`. */
  taskQueue?: string;
  logger?: Logger;
}

/** One conversation, whose turns run on Temporal's workers. */
export interface RemoteAgent extends RemoteConversation {
  readonly workflowId: string;
}

export const remoteOptions = clientOptions.extend({
  client: z.custom<TemporalClient>(
    (value) => typeof (value as Partial<TemporalClient> | undefined)?.workflow?.signalWithStart === 'function',
    "expected Temporal's Client",
  ),
  taskQueue: taskQueueOption,
});

/** Throws a `TypeError` that names the field if an option is wrong. It does no IO. */
export function remoteAgent(options: RemoteAgentOptions): RemoteAgent {
  const { client, taskQueue, ...rest } = parseOptions('remoteAgent', remoteOptions, options);
  const { conversation } = rest;
  const plain = /^[\w.:@-]{1,200}$/.test(conversation);
  const name = plain ? conversation : `#${createHash('sha256').update(JSON.stringify(conversation)).digest('hex')}`;
  const workflowId = `${taskQueue}/${name}`;
  const supervisor: Supervisor = {
    async submit(requests) {
      const { signaledRunId } = await client.workflow.signalWithStart(WORKFLOW, {
        workflowId,
        taskQueue,
        args: [conversation],
        signal: SUBMIT_SIGNAL,
        signalArgs: [requests],
      });
      return signaledRunId;
    },
    async unanswered() {
      try {
        return await client.workflow.getHandle(workflowId).query<string[]>(UNANSWERED_QUERY);
      } catch (error) {
        if (error instanceof Error && error.name === 'WorkflowNotFoundError') return [];
        throw error;
      }
    },
  };
  return { workflowId, ...clientOf(supervisor, rest) };
}
