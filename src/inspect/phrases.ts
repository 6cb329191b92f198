/** What the sentences about guards and events are made of. */
import type { TurnContext } from '../../machines/context.ts';
import type { EventOf, TurnMachineEvent } from '../../machines/events.ts';
import { clip, label } from '../messages/quote.ts';
import type { FactOf } from './trace.ts';

/** One step of the machine. */
export interface Moment<Type extends TurnMachineEvent['type'] = TurnMachineEvent['type']> {
  from: string;
  to: string;
  event: EventOf<Type>;
  before: TurnContext;
  after: TurnContext;
  /** What the agent is told of the call that this step settles, if it failed. The machine itself holds no text. */
  error?: string;
}

type Incident = NonNullable<FactOf<'step'>['incident']>;

/** A clause with no capital and no full stop, and the kind of incident if the step is one. */
export type Reason = string | readonly [Incident, string];

const MOST_NAMED = 3;
const LONGEST_CAUSE = 200;

// The texts of messages/texts/refusals.ts and results.ts. A refusal's first sentence is its cause.
const REFUSAL_CAUSE = /^Nothing was done: (.+?)(?:\. |\.?$|; call it again)/;
const TIMED_OUT = /^\S+ timed out after \d+ ms, and may have taken effect\.$/;

/** `toLocaleString` would cost more than all the rest of a step. */
export const grouped = (count: number): string => String(Math.round(count)).replace(/\B(?=(\d{3})+$)/g, ',');

export function counted(count: number, noun: string): string {
  return `${grouped(count)} ${noun}${count === 1 ? '' : 's'}`;
}

export function namesOf(calls: readonly { name: string }[]): string {
  const names = calls.slice(0, MOST_NAMED).map(({ name }) => label(name));
  return names.join(', ') + (calls.length > MOST_NAMED ? ` and ${calls.length - MOST_NAMED} more` : '');
}

export function callsIn(calls: readonly { name: string }[]): string {
  return calls.length > 0 ? `${counted(calls.length, 'call')} (${namesOf(calls)})` : 'a call that it had not yet named';
}

export function theCall({
  event,
  before,
}: Moment<
  'call.settled' | 'call.asked' | 'call.passed' | 'call.approved' | 'call.denied' | 'call.cleared' | 'call.delegated'
>): string {
  const call = before.round.calls.find(({ id }) => id === event.id);
  return call ? `the call to ${label(call.name)}` : 'the call';
}

export function settled(moment: Moment<'call.settled'>, more = ''): Reason {
  const call = theCall(moment);
  const { error = '' } = moment;
  switch (moment.event.status) {
    case 'finished':
      return `${call} finished${more}`;
    case 'failed':
      return ['failure', `${call} ${TIMED_OUT.test(error) ? 'timed out' : 'started and gave an error'}${more}`];
    case 'refused': {
      const [, cause] = REFUSAL_CAUSE.exec(error) ?? [];
      return [
        'refusal',
        `${call} was refused ${cause ? `(${clip(cause, LONGEST_CAUSE)})` : 'without starting'}${more}`,
      ];
    }
    case 'unknown':
      return ['recovery', `${call} had started in a process that died, so its effect is unknown${more}`];
  }
}

export function hostActed({ event }: Moment): string {
  return event.type === 'close' ? 'the host closed the agent' : 'the host stopped the turn';
}
