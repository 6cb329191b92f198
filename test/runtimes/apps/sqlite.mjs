import { createAgent } from 'turnwright';
import { openai } from 'turnwright/openai';
import { sqliteStore } from 'turnwright/sqlite';

async function main([url, path]) {
  const store = sqliteStore(path);
  const agent = createAgent({ model: openai({ model: 'm', baseURL: `${url}/v1` }), store, conversation: 'c' });
  const { status } = await agent.send('Go.').result;
  console.log(status, (await agent.history()).length);
  await agent.close();
  await store.close();
}

void main(process.argv.slice(2));
