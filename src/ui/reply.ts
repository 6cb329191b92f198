import type { UIMessageChunk } from 'ai';
import type { PendingApproval, TurnEvent } from '../agent/events.ts';
import { callsOf } from '../messages/blocks.ts';
import { parseJson, showJson } from '../messages/json.ts';
import type { Message } from '../messages/messages.ts';
import { shownRounds } from '../messages/transcript.ts';
import type { ShownRound, TranscriptEntry } from '../messages/transcript.ts';
import { isUnderWay } from './calls.ts';
import type { Call } from './calls.ts';
import { Step } from './step.ts';

/**
 * Turns a turn's events into the steps of one assistant message. It names each event that it uses, so that a new kind
 * stays private. A turn may be told again from its start, and what the page has of it is not repeated.
 */
export class Reply {
  readonly #write: (chunk: UIMessageChunk) => void;
  #step: Step;
  /** The position of the last round that the page has whole. */
  #shownUpTo: number;
  /** The position of the round that is being told, once its response has come. */
  #position: number | undefined;
  /** How many characters of that round's words have been told. */
  #told = 0;

  /** `last` is the page's last step, when the message goes on from there. */
  constructor(write: (chunk: UIMessageChunk) => void, last?: { position: number; text: string; calls: Call[] }) {
    this.#write = write;
    this.#step = new Step(write, last);
    this.#shownUpTo = (last?.position ?? 0) - 1;
  }

  /** Shows the transcript's rounds. The open one waits for its events, since they are more recent. */
  catchUp(entries: readonly TranscriptEntry[]): this {
    for (const entry of entries)
      if (entry.kind === 'round' && entry.state !== 'open') this.#close(entry, entry.position);
    return this;
  }

  /** The turn's owner has left it. A response that had not come whole will be asked for again. */
  orphaned(): void {
    if (this.#position === undefined) this.#takeBack();
  }

  hear(event: TurnEvent): void {
    if (event.type === 'request') [this.#position, this.#told] = [undefined, 0];
    if (event.type === 'response') this.#position = event.position;
    if (this.#position !== undefined && this.#position <= this.#shownUpTo) return;
    const step = this.#step;
    switch (event.type) {
      case 'speech:delta':
        step.say(event.text.slice(Math.max(step.text.length - this.#told, 0)));
        this.#told += event.text.length;
        return;
      case 'retry':
        return this.#takeBack();
      case 'tool:input':
        return event.private ? undefined : step.type(event.callId, event.name, event.delta);
      case 'response':
        for (const { id: callId, name, input } of callsOf(event.message.content))
          if (!event.message.privateCalls?.includes(callId) && step.calls.get(callId)?.input === undefined)
            step.show({ callId, name, input, status: 'pending' });
        return;
      case 'approval':
        // The browser is given its own calls only once nothing else is running, so that a reload doesn't run one again.
        return event.external ? undefined : this.#ask(event);
      case 'waiting':
        for (const approval of event.approvals) this.#ask(approval);
        for (const call of step.calls.values()) if (isUnderWay(call)) step.show({ ...call, status: 'held' });
        return;
      case 'tool:started':
        return this.#update(event, { status: 'running' });
      case 'tool:progress':
        return event.private ? undefined : step.progress(event.callId, asJson(event.value));
      case 'tool:completed':
        return this.#update(event, { status: 'finished', content: event.content });
      case 'tool:failed':
        return this.#update(event, { status: event.refused ? 'refused' : 'failed', content: event.error });
      case 'stored':
        return this.#stored(event.messages);
      default:
    }
  }

  finish(): void {
    this.#step.finish();
  }

  /** A call that waits is shown whoever made it, since nobody could decide it otherwise. */
  #ask({ callId, name, input, parent, external }: PendingApproval): void {
    this.#step.show({ callId, name, input, parent, status: external ? 'awaiting_answer' : 'awaiting_approval' });
  }

  #update(event: { callId: string; private?: true }, change: Pick<Call, 'status' | 'content'>): void {
    const call = this.#step.calls.get(event.callId);
    if (call) this.#step.show({ ...call, status: change.status, content: event.private ? undefined : change.content });
  }

  #stored(messages: Message[]): void {
    const round = shownRounds(messages, () => false).get(0);
    // A dropped round of which nothing was heard is one that the transcript had.
    if (round && (messages[0]?.kind === 'response' || this.#step.begun)) this.#close(round, this.#position);
  }

  #takeBack(): void {
    this.#step.reset();
    this.#told = 0;
  }

  #close(round: ShownRound, position = this.#shownUpTo): void {
    this.#step.match(round);
    this.#step.finish();
    this.#step = new Step(this.#write);
    [this.#shownUpTo, this.#position, this.#told] = [position, undefined, 0];
  }
}

/** A tool may report anything, a cycle included. */
function asJson(value: unknown): unknown {
  try {
    return parseJson(showJson(value).text ?? 'null');
  } catch {
    return null;
  }
}
