import { createActor } from 'xstate';
import type { Snapshot } from 'xstate';
import type { Command } from '../../machines/commands.ts';
import type { TurnInput } from '../../machines/context.ts';
import type { TurnMachineEvent } from '../../machines/events.ts';
import { turnMachine } from '../../machines/turn.ts';
import type { RemoteSnapshot } from './protocol.ts';

/**
 * Starts the turn machine, or restores it and gives it one event. Between steps it is only JSON, so a workflow can
 * continue as new at any point of a turn. A `halt` is left out, since the worker performs that without waiting.
 */
export function step(
  from: { input: TurnInput } | RemoteSnapshot,
  event?: TurnMachineEvent,
): { snapshot: RemoteSnapshot; commands: Command[] } {
  const actor = createActor(
    turnMachine,
    'value' in from ? { input: undefined, snapshot: from as unknown as Snapshot<unknown> } : from,
  );
  // A history that an older machine wrote may make this one throw. That must not keep the workflow from replaying.
  actor.subscribe({ error() {} });
  actor.start();
  const before = event && actor.getSnapshot().context;
  if (event && actor.getSnapshot().status === 'active') actor.send(event);
  const { context } = actor.getSnapshot();
  const commands = context === before ? [] : context.commands.filter(({ type }) => type !== 'halt');
  return { snapshot: actor.getPersistedSnapshot() as unknown as RemoteSnapshot, commands };
}
