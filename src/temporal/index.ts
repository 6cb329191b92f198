export { remoteAgent } from './client.ts';
export type { RemoteAgent, RemoteAgentOptions } from './client.ts';
export type { RemoteTurnResult } from './mail.ts';
export type { TemporalClient } from './line.ts';
export type { RemoteSnapshot } from './protocol.ts';
export type { RemoteTurn } from './remote-turn.ts';
export { startWorker, workflowsPath } from './worker.ts';
export type { TemporalWorker, TurnWorker, TurnWorkerOptions, WorkerSettings } from './worker.ts';
