/** What follows a chain of asynchronous calls. In a runtime without `node:async_hooks`, nothing does. */
import { builtin } from './builtin.ts';

export interface AsyncVariable<Value> {
  run<Result>(value: Value, call: () => Result): Result;
  getStore(): Value | undefined;
}

export interface AsyncScope {
  runInAsyncScope<Args extends unknown[]>(call: (...args: Args) => void, self?: undefined, ...args: Args): void;
}

const hooks = builtin('node:async_hooks');

export function asyncVariable<Value>(): AsyncVariable<Value> {
  return hooks ? new hooks.AsyncLocalStorage() : { run: (_, call) => call(), getStore: () => undefined };
}

/** Captures the present context, for later calls to run in. */
export function asyncScope(name: string): AsyncScope {
  return hooks ? new hooks.AsyncResource(name) : { runInAsyncScope: (call, _, ...args) => call(...args) };
}
