/** What a host has set for Node's own clients. */
import type { Agent } from 'node:http';
import { builtin } from '../../platform/builtin.ts';

type Client = Pick<typeof import('node:http'), 'request' | 'Agent'> & {
  globalAgent: Agent & { options?: Record<string, unknown> };
};

const DISPATCHERS = [Symbol.for('undici.globalDispatcher.1'), Symbol.for('undici.globalDispatcher.2')];
const DEFAULT_DISPATCHER = /^_?(Agent|Dispatcher1Wrapper)\d*$/;

export function clientFor({ protocol }: URL): Client {
  return builtin(protocol === 'https:' ? 'node:https' : 'node:http') as Client;
}

/** Whether the host has given `fetch` a proxy or the like, with undici's `setGlobalDispatcher`, and the agents none. */
export function isRoutedOnlyForFetch(url: URL): boolean {
  const isReplaced = DISPATCHERS.some((key) => {
    const dispatcher = (globalThis as Record<symbol, object | undefined>)[key];
    return dispatcher && !isPlain(dispatcher);
  });
  return isReplaced && !clientFor(url).globalAgent.options?.proxyEnv;
}

/** Merely importing undici sets a plain `Agent`. A minifier renames its class, but not the symbols that undici uses. */
function isPlain(dispatcher: object): boolean {
  const owns = (owner: object, name: string): boolean =>
    Object.getOwnPropertySymbols(owner).some(({ description }) => description === name);
  if (DEFAULT_DISPATCHER.test(dispatcher.constructor.name)) return true;
  return owns(dispatcher, 'factory') && owns(Object.getPrototypeOf(dispatcher) as object, 'running');
}

/** Those that Node itself gives a global agent. */
const STOCK_OPTIONS = new Set(['keepAlive', 'scheduling', 'timeout', 'noDelay', 'defaultPort', 'protocol']);

/** Whether the client and its agent are as Node made them. Tracers, mocks and some proxies wrap `request`. */
export function isUntouched(url: URL): boolean {
  const { request, Agent, globalAgent: agent } = clientFor(url);
  return (
    Object.getPrototypeOf(agent) === Agent.prototype &&
    agent.options?.keepAlive === true &&
    Math.min(agent.maxSockets, agent.maxTotalSockets) === Infinity &&
    !Object.values(agent).some((value) => typeof value === 'function') &&
    Object.entries(agent.options).every(([name, value]) => value == null || STOCK_OPTIONS.has(name)) &&
    /^function request\(.*\bClientRequest\b/s.test(String(request))
  );
}
