/** All that passes through Temporal: the conversation's name, ids and times. Content goes by the store's mailbox. */
import type { Outcome } from '../remote/index.ts';

export const WORKFLOW = 'turnwrightSupervisor';
/** Its argument is the ids of some requests. */
export const SUBMIT_SIGNAL = 'submit';
export const UNANSWERED_QUERY = 'unanswered';

export interface Activities {
  /** The worker's option of that name. */
  deadAfterMs(this: void): Promise<number>;
  /** Runs the conversation on this worker for as long as it has work. */
  stay(this: void, conversation: string, requests: string[]): Promise<Outcome>;
}
