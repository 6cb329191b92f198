import { Client, Connection } from '@temporalio/client';
import { postgresStore } from 'turnwright/postgres';
import { remoteAgent } from 'turnwright/temporal';

const connection = await Connection.connect({ address: process.env.TEMPORAL_ADDRESS });
const store = postgresStore(process.env.DATABASE_URL);
const agent = remoteAgent({ client: new Client({ connection }), store, conversation: 'main' });

const turn = agent.send('Go 20 steps east.');
turn.on('text', ({ text }) => process.stdout.write(text));
turn.on('approval', ({ callId }) => turn.approve(callId));
const { status, rounds } = await turn.result;
console.log(`\n${status} after ${rounds} rounds`);

await agent.close();
await Promise.all([connection.close(), store.close()]);
