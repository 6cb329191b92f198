/** Ends a check that would take too long. */
import { builtin } from '../platform/builtin.ts';

export interface CheckLimit {
  /** Whether it can end any code, even a pattern that backtracks. */
  endsAnything: boolean;
  /** What the check is to read in place of this schema or value. */
  watched<Value>(value: Value): Value;
  within<Result>(ms: number, check: () => Result): Result;
}

const TOO_LONG = 'the check took too long; send something shorter or simpler';

/** A script's timeout is the one way to end synchronous work from outside. workerd's `node:vm` throws if it is run. */
function byTimeout(): CheckLimit | undefined {
  try {
    const vm = builtin('node:vm');
    if (!vm) return undefined;
    const context: { check?: () => unknown } = vm.createContext({ check() {} });
    const script = new vm.Script('check()');
    script.runInContext(context);
    return {
      endsAnything: true,
      watched: (value) => value,
      within<Result>(timeout: number, check: () => Result) {
        try {
          return script.runInContext(Object.assign(context, { check }), { timeout }) as Result;
        } catch (error) {
          throw (error as { code?: string }).code === 'ERR_SCRIPT_EXECUTION_TIMEOUT' ? new Error(TOO_LONG) : error;
        } finally {
          context.check = undefined;
        }
      },
    };
  } catch {
    return undefined;
  }
}

/** More than a fast machine makes. Reads are counted since a Worker's clock stands still while its code runs. */
const READS_PER_MS = 50_000;
const READS_PER_LOOK_AT_CLOCK = 256;

/** Elsewhere the check is ended from inside, the next time that it reads from its schema or its value. */
function byReads(): CheckLimit {
  let [readsLeft, deadline] = [Infinity, Infinity];
  const proxies = new WeakMap<object, object>();
  const handler: ProxyHandler<Record<PropertyKey, unknown>> = {
    get(target, key: string) {
      if (--readsLeft < 0 || (readsLeft % READS_PER_LOOK_AT_CLOCK === 0 && performance.now() > deadline))
        throw new Error(TOO_LONG);
      return watched(target[key]);
    },
  };
  function watched<Value>(value: Value): Value {
    if (typeof value !== 'object' || value === null) return value;
    if (!proxies.has(value)) proxies.set(value, new Proxy<object>(value, handler));
    return proxies.get(value) as Value;
  }
  return {
    endsAnything: false,
    watched,
    within(ms, check) {
      [readsLeft, deadline] = [ms * READS_PER_MS, performance.now() + ms];
      try {
        return check();
      } finally {
        [readsLeft, deadline] = [Infinity, Infinity];
      }
    },
  };
}

export const checkLimit: CheckLimit = byTimeout() ?? byReads();
