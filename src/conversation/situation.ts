import { firstUnread } from '../messages/cut.ts';
import type { Model } from '../models/model.ts';
import { edited } from './edits.ts';
import type { Edits } from './edits.ts';
import type { LiveContext } from './live-context.ts';
import type { Placed } from './view.ts';

/** A context as it would be sent under some edits. */
export class Situation {
  readonly context: LiveContext;
  readonly edits: Edits;
  readonly model: Model;
  /** Where in the history the running turn began. */
  readonly turnStart: number;
  readonly sent: Placed[];
  /** The position of the first message that no response has followed. */
  readonly unreadFrom: number;

  constructor(context: LiveContext, edits: Edits, model: Model, turnStart: number) {
    this.context = context;
    this.edits = edits;
    this.model = model;
    this.turnStart = turnStart;
    this.sent = context.placed(edits).map(([message, position]) => [edited(message, position, edits, model), position]);
    this.unreadFrom = context.from + firstUnread(context.messages);
  }

  under(edits: Edits | undefined): Situation {
    return edits ? new Situation(this.context, edits, this.model, this.turnStart) : this;
  }

  /** Where the history that is sent begins. What leads a compacted context stands before it. */
  get from(): number {
    return this.edits.compaction?.from ?? 0;
  }

  get unread(): Placed[] {
    return this.sent.filter(([, position]) => position >= this.unreadFrom);
  }

  /** The unread messages that were sent or steered into the running turn. */
  get ownMessages(): Placed[] {
    return this.unread.filter(([{ kind }, position]) => kind === 'input' && position >= this.turnStart);
  }
}
