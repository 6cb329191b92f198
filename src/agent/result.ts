import type { LimitName, StopReason } from '../messages/ending.ts';
import type { ResponseBlock } from '../messages/blocks.ts';
import type { Usage } from '../messages/draft.ts';
import type { CallAccount } from '../messages/texts/notices.ts';
import type { Delivery } from '../speech/receipt.ts';

/** How a turn ended. */
export interface TurnResult<Output = unknown> {
  status: 'completed' | 'stopped' | 'failed';
  stopReason: StopReason;
  /** The provider's own word for how its last response ended. */
  providerStop?: string;
  /** Why the provider refused, when `stopReason` is `refusal` and it said. */
  refusalCategory?: string;
  /** Which limit was reached, when `stopReason` is `limit`. */
  limit?: LimitName;
  /** The publishable text of the final round. Empty if that round had calls or was not stored. */
  speech: string;
  /** The validated answer. Absent unless `output` was asked for and the turn ended with a whole answer that matches. */
  output?: Output;
  /** What became of the turn's words. */
  delivery: Delivery;
  /** Every attempt's tokens, retried and dropped ones and sub-agents' included. */
  usage: Usage;
  /** The same tokens, by the id of the model that used them. */
  usageByModel: Record<string, Usage>;
  /** How many rounds were committed. */
  rounds: number;
  /** Set when `status` is `failed`, and when a stop could not be stored. */
  error?: Error;
  /** The round that was open when the turn ended, whole. */
  dropped?: { content: ResponseBlock[]; calls: CallAccount[] };
}
