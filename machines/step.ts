/**
 * How both charts act. Every action is a pure `assign` that leaves its commands in `context.commands`, for a driver to
 * take from the snapshot. The list holds the latest event's commands only: a transition's action starts it afresh, so
 * every transition has one, and the entry actions after it add theirs.
 */
import { assign } from 'xstate';
import type { ActionFunction, EventObject } from 'xstate';

interface WithCommands {
  commands: readonly unknown[];
}

export type Issue<Context extends WithCommands> = (command: Context['commands'][number]) => void;

/** Returns a new object with the fields of the context that change. */
export type Step<Context extends WithCommands, Event> = (
  context: Context,
  event: Event,
  issue: Issue<Context>,
) => Partial<Context> | void;

export type Action<Context extends WithCommands, Event extends EventObject> = ActionFunction<
  Context,
  Event,
  Event,
  undefined,
  never,
  never,
  never,
  never,
  never
>;

export function toActions<Context extends WithCommands, Event extends EventObject, Name extends string>(
  place: 'transition' | 'entry',
  steps: Record<Name, Step<Context, Event>>,
): Record<Name, Action<Context, Event>> {
  const toAction = (step: Step<Context, Event>): unknown =>
    assign<Context, Event, undefined, Event, never>(({ context, event }) => {
      const commands = place === 'entry' ? context.commands.slice() : [];
      const change = (step(context, event, (command) => void commands.push(command)) ?? {}) as Partial<Context>;
      change.commands = commands;
      return change;
    });
  const actions = Object.entries<Step<Context, Event>>(steps).map(([name, step]) => [name, toAction(step)]);
  return Object.fromEntries(actions) as Record<Name, Action<Context, Event>>;
}
