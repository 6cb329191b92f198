/** A promise, and the means to resolve or reject it. */
export interface Deferred<Value> {
  promise: Promise<Value>;
  resolve(this: void, value: Value): void;
  reject(this: void, error: unknown): void;
}

export function deferred<Value = void>(): Deferred<Value> {
  const made = {} as Deferred<Value>;
  made.promise = new Promise((resolve, reject) => {
    made.resolve = resolve;
    made.reject = (error) => {
      // Whoever is to await it may start only after it has failed.
      made.promise.catch(() => {});
      reject(error);
    };
  });
  return made;
}
