// Opens each schema that it is told, claims the conversation and writes its owner number.
import { postgresStore } from 'turnwright/postgres';

const { databaseUrl } = JSON.parse(process.argv[2]);

async function race(schema) {
  const store = postgresStore(databaseUrl, { schema });
  try {
    const { owner, length } = await store.claim('main');
    const messages = [{ role: 'user', kind: 'input', content: [{ type: 'text', text: `${owner}` }] }];
    const written = store.write('main', { owner, serial: 1, messages });
    return { owner, length, outcome: await written.then(() => 'written').catch(({ name }) => name) };
  } finally {
    await store.close();
  }
}

process.on('message', (schema) => void race(schema).catch(String).then(process.send.bind(process)));
process.send('ready');
