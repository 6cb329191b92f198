// A worker that waits for its parent's leave at each point that the agent reaches.
import { postgresStore } from 'turnwright/postgres';
import { startWorker } from 'turnwright/temporal';
import { makeAgent } from './agent.mjs';
import { DefaultLogger, NativeConnection, Runtime, Worker } from './temporal-worker/index.js';

const { databaseUrl, address, name, apiUrl, codePath, deadAfterMs } = JSON.parse(process.argv[2]);
const waiting = [];
const reach = (point, ...details) =>
  new Promise((resolve) => process.send({ point, details, ticket: waiting.push(resolve) - 1 }));

Runtime.install({ logger: new DefaultLogger('ERROR'), telemetryOptions: { logging: { filter: 'ERROR' } } });
const connection = await NativeConnection.connect({ address });
const store = postgresStore(databaseUrl, { schema: name });
const worker = await startWorker({
  taskQueue: name,
  deadAfterMs,
  logger: { warn: (line) => void reach('log', line), error: (line) => void reach('log', line) },
  agent(conversation) {
    void reach('agent');
    return makeAgent({ apiUrl, store, reach, conversation: conversation === 'misnamed' ? 'main' : conversation });
  },
  createWorker: (settings) =>
    Worker.create({ ...settings, workflowsPath: undefined, connection, workflowBundle: { codePath } }),
});
process.on('message', (message) => (message === 'close' ? void worker.close() : waiting[message]()));
process.on('disconnect', () => process.exit(1));
process.send('ready');
await worker.done;
process.exit(0);
