/** Scheduling, by Node's means where they exist and by the web's elsewhere. */

/** Taken now, since a host's test may put fake timers in their place, and has no reason to advance them for us. */
const { setImmediate, clearImmediate } = globalThis;

/** Calls back in a later task, and returns a function that cancels. */
export function inNextTask(callback: () => void): () => void {
  if (typeof setImmediate === 'function') {
    const immediate = setImmediate(callback);
    return () => clearImmediate(immediate);
  }
  const timer = setTimeout(callback);
  return () => clearTimeout(timer);
}

export function nextTask(): Promise<void> {
  return new Promise((resolve) => void inNextTask(resolve));
}

/** Calls back within this task. From a microtask, Node first lets all the others run. */
export function inNextTick(callback: () => void): void {
  (globalThis.process?.nextTick ?? queueMicrotask)(callback);
}

export function sleep<Value = void>(ms: number, value?: Value): Promise<Value> {
  return new Promise((resolve) => setTimeout(() => resolve(value as Value), ms));
}

/** Lets the process end before the timer fires. On the web a timer is a number, and holds nothing open. */
export function unref(timer: ReturnType<typeof setTimeout>): void {
  timer.unref?.();
}
