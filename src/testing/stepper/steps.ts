import { inspect } from 'node:util';
import type { Input } from '../../agent/input.ts';
import type { SendOptions } from '../../agent/options.ts';
import type { ScriptedResponse } from '../stand-in/script.ts';
import type { Objection } from './objections.ts';
import type { GivenOutcome, PausePoint, When, WriteFailure } from './step-options.ts';
import type { HookName } from './trace.ts';

/** One call of a stepper's method, as data: its name, then its arguments. */
export type Step =
  | ['send', Input, SendOptions?]
  | ['steer', Input, When?]
  | ['stop' | 'close' | 'park' | 'crash' | 'takeOver', When?]
  | ['respond' | 'respondInPart', ScriptedResponse]
  | ['settle', string, GivenOutcome?]
  | ['approve', string]
  | ['answer', string, unknown]
  | ['failHook', HookName, { nth?: number }?]
  | ['deny', string, string?]
  | ['pauseAt', PausePoint, { nth?: number }?]
  | ['failWrite', WriteFailure?]
  | ['reject', Objection?]
  | ['advance', number?]
  | ['accept' | 'resume' | 'restart' | 'release' | 'stopQueued'];

/** The step can't be taken as things stand. It has changed nothing. */
export class ImpossibleStepError extends Error {
  override readonly name = 'ImpossibleStepError';
}

export function take(stepper: Record<Step[0], (...args: never[]) => Promise<void>>, step: Step): Promise<void> {
  const [name, ...args] = step;
  return stepper[name](...(args as never[]));
}

const WHOLE_ON_ONE_LINE = {
  depth: Infinity,
  compact: true,
  breakLength: Infinity,
  maxArrayLength: Infinity,
  maxStringLength: Infinity,
};

/** The step as the code that takes it. */
export function printStep(step: Step): string {
  const [name, ...args] = step[0] === 'send' && step[2] ? [step[0], step[1], withVariables(step[2])] : step;
  const given = args.slice(0, args.findLastIndex((arg) => arg !== undefined) + 1);
  return `stepper.${name}(${given.map((arg) => inspect(arg, WHOLE_ON_ONE_LINE)).join(', ')})`;
}

/** A schema or a signal can't be spelled out, so each is printed as a variable of its option's name. */
function withVariables(options: SendOptions): object {
  const named = (['output', 'signal'] as const).filter((name) => options[name]);
  return { ...options, ...Object.fromEntries(named.map((name) => [name, { [inspect.custom]: () => name }])) };
}
