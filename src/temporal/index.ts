export type { RemoteSnapshot, RemoteTurn, RemoteTurnResult } from '../remote/index.ts';
export { remoteAgent } from './client.ts';
export type { RemoteAgent, RemoteAgentOptions, TemporalClient } from './client.ts';
export { upgradeWorkflows } from './upgrade.ts';
export type { UpgradeClient, UpgradeOptions } from './upgrade.ts';
export { startWorker, workflowsPath } from './worker.ts';
export type { TemporalWorker, TurnWorker, TurnWorkerOptions, WorkerSettings } from './worker.ts';
