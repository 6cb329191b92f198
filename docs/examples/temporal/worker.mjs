import { NativeConnection, Worker } from '@temporalio/worker';
import { startWorker } from 'turnwright/temporal';
import { robot, store } from './agent.mjs';

const connection = await NativeConnection.connect({ address: process.env.TEMPORAL_ADDRESS });
const worker = await startWorker({
  agent: robot,
  createWorker: (settings) => Worker.create({ ...settings, connection }),
});
await worker.done; // until Ctrl-C or SIGTERM
await Promise.all([connection.close(), store.close()]);
