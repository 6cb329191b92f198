import type { TurnEvent } from '../agent/events.ts';
import type { Control } from '../driver/control.ts';
import type { TurnRun } from '../driver/turn.ts';
import { bareResult, boxes, EVENTS_KEEP_MS, OUTCOMES_KEEP_MS, resultItem } from './mail.ts';
import type { RemoteSnapshot, RemoteTurnResult, Report } from './mail.ts';

export function snapshotOf({ driver }: TurnRun): RemoteSnapshot {
  const { status, value, context } = driver.snapshot;
  return { status, value, context };
}

/** What a stay tells its clients. It goes out with the owner's other mail, so all is posted before the next owner's. */
export class Reports {
  /** Every turn of the stay. */
  readonly runs = new Map<string, TurnRun>();
  /** The turns whose results have not been posted, oldest first. */
  readonly owed = new Set<string>();
  readonly #control: Control;

  constructor(control: Control) {
    this.#control = control;
  }

  /** Posts each of a turn's events but its end. */
  follow(run: TurnRun): void {
    this.runs.set(run.id, run);
    this.owed.add(run.id);
    run.events.on('*', (event: TurnEvent) => {
      if (event.type !== 'end' && run.conversation.ownership !== 'superseded')
        this.#control.add(boxes.replies(run.id), { events: [event] } satisfies Report, { keepMs: EVENTS_KEEP_MS });
    });
  }

  began({ id, channel, data, settings }: TurnRun): void {
    this.add(boxes.replies(id), { began: { channel, data } } satisfies Report);
    this.add(boxes.turns(settings.conversation), { turn: id });
  }

  result(turn: string, result: RemoteTurnResult, snapshot?: RemoteSnapshot): void {
    const { box, body, id, keepMs } = resultItem(turn, { result, snapshot });
    this.#control.add(box, body as Report, { id, keepMs });
  }

  /** For a turn that ended before this stay, in case its client was never told. */
  lateResult(turn: string, known: Parameters<typeof bareResult>[0]): void {
    if (!this.runs.has(turn)) this.result(turn, bareResult({ ...known, incomplete: true }));
  }

  add(box: string, body: object): void {
    this.#control.add(box, body, { keepMs: OUTCOMES_KEEP_MS });
  }

  /** Resolves once all that was added is posted, and rejects if any could not be. */
  async posted(): Promise<void> {
    await this.#control.post();
    if (this.#control.lost) throw this.#control.lost.error;
  }
}
