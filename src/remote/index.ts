/**
 * Turns that run on workers, and all that a supervisor such as Temporal uses of the engine.
 *
 * A client puts each request in the store's mailbox, and gives its id to the `Supervisor`. That has some worker begin a
 * `Stay`, and tries again until one reports the request as answered. A stay is an ordinary agent, which owns the
 * conversation until it runs out of work. The store's line keeps two stays apart, so a supervisor that wrongly takes a
 * worker for dead does no harm.
 */
export type { Agent } from '../agent/agent.ts';
export { safeLogger } from '../callbacks.ts';
export type { Logger } from '../callbacks.ts';
export type { SharedStore } from '../stores/shared.ts';
export { clientOf, clientOptions } from './client.ts';
export type { RemoteConversation } from './client.ts';
export { carryOver } from './carry-over.ts';
export type { Carried } from './carry-over.ts';
export type { RemoteSnapshot, RemoteTurnResult } from './mail.ts';
export type { Supervisor } from './requests.ts';
export { lossLine, Stay } from './stay.ts';
export type { Outcome } from './stay.ts';
export type { RemoteTurn } from './turn.ts';
