export { survivesHalt } from './commands.ts';
export type { Command } from './commands.ts';
export type {
  CallFacts,
  CallState,
  Ending,
  LimitName,
  StopReason,
  TurnContext,
  TurnInput,
  TurnPolicy,
} from './context.ts';
export type { TurnMachineEvent } from './events.ts';
export type { GuardName } from './guards.ts';
export { turnMachine } from './turn.ts';
export type { TurnMachine, TurnSnapshot } from './turn.ts';
export { stateName } from './state-name.ts';
