export type Limit<Value> = (task: () => Promise<Value>) => Promise<Value>;

/** Runs tasks in order, `count` at a time. One that has room starts in the same tick. */
export function atMost<Value>(count: number): Limit<Value> {
  const waiting = new Set<() => void>();
  let running = 0;
  return async (task) => {
    if (running < count) running++;
    else await new Promise<void>((resolve) => waiting.add(resolve));
    try {
      return await task();
    } finally {
      const [next] = waiting;
      if (next && waiting.delete(next)) next();
      else running--;
    }
  };
}
