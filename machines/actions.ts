/** Makes each step an xstate action. */
import { assign, enqueueActions } from 'xstate';
import type { ActionFunction } from 'xstate';
import type { Command } from './commands.ts';
import type { TurnContext } from './context.ts';
import type { TurnMachineEvent as Event } from './events.ts';
import { guards } from './guards.ts';
import type { GuardName } from './guards.ts';
import { steps } from './steps.ts';
import type { Order, Step, StepName } from './steps.ts';

type Action = ActionFunction<TurnContext, Event, Event, undefined, never, never, never, never, Command>;
type Actions = Record<StepName | 'routeIfDecided', Action>;
type Guard = { type: GuardName; params: undefined };

/** `toAction` may be given a guard, and then takes the step only if that holds when its turn comes. */
function actionsBy(toAction: (step: Step, guard?: GuardName) => unknown): Actions {
  const plain = Object.entries(steps).map(([name, step]) => [name, toAction(step)]);
  return { ...Object.fromEntries(plain), routeIfDecided: toAction(steps.route, 'wordsAreDecided') } as Actions;
}

/** The machine's own actions, which emit their commands. */
export const actions = actionsBy((step, guard) =>
  enqueueActions<TurnContext, Event, undefined, Event, never, never, Guard, never, Command>(
    ({ context, event, enqueue, check }) => {
      if (guard && !check(guard)) return;
      const change = step(context, event, enqueue.emit);
      if (change) enqueue.assign(() => change);
    },
  ),
);

/**
 * The same steps, handing their commands straight to an actor's driver, since emitting costs a quarter of a round.
 * `prepare` is left to emit, because it runs while the actor is still being made.
 */
export function directActions(orderOf: (actor: object) => Order): Actions {
  const direct = actionsBy((step, guard) =>
    assign<TurnContext, Event, undefined, Event, never>((args) => {
      if (guard && !guards[guard](args)) return {};
      return step(args.context, args.event, orderOf(args.self)) ?? {};
    }),
  );
  return { ...direct, prepare: actions.prepare };
}
