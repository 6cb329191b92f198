/** Makes each step an xstate action. */
import { enqueueActions } from 'xstate';
import type { ActionFunction } from 'xstate';
import type { Command } from './commands.ts';
import type { TurnContext } from './context.ts';
import type { TurnMachineEvent as Event } from './events.ts';
import type { GuardName } from './guards.ts';
import { steps } from './steps.ts';
import type { Step, StepName } from './steps.ts';

type Action = ActionFunction<TurnContext, Event, Event, undefined, never, never, never, never, Command>;
type Guard = { type: GuardName; params: undefined };

/** With a guard, the step is taken only if that holds when its turn comes. */
function toAction(step: Step, guard?: GuardName): Action {
  return enqueueActions<TurnContext, Event, undefined, Event, never, never, Guard, never, Command>(
    ({ context, event, enqueue, check }) => {
      if (guard && !check(guard)) return;
      const change = step(context, event, enqueue.emit);
      if (change) enqueue.assign(() => change);
    },
  ) as Action;
}

export const actions = {
  ...(Object.fromEntries(Object.entries(steps).map(([name, step]) => [name, toAction(step)])) as Record<
    StepName,
    Action
  >),
  routeIfDecided: toAction(steps.route, 'wordsAreDecided'),
};
