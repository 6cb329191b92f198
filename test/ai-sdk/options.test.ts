import { fromAiSdk } from 'turnwright/ai-sdk';
import { expect, test } from 'vitest';

const GO = { role: 'user', kind: 'input', content: [{ type: 'text', text: 'Go.' }] };

/** What a provider's `doStream` is called with. */
async function callTo(provider, modelId, options = {}, messages = [GO]) {
  let call;
  const doStream = (given) => ((call = given), Promise.reject(new Error('Seen.')));
  const model = fromAiSdk({ specificationVersion: 'v3', provider, modelId, doStream }, options);
  await expect(model.open({ name: 'agent', system: 'Drive.', tools: [], messages }).respond({})).rejects.toThrow(
    'Seen.',
  );
  return call;
}

test.for([
  ['openai.responses', undefined, { openai: { store: false } }],
  ['openai.responses', { openai: { user: 'ada' } }, { openai: { user: 'ada', store: false } }],
  ['azure.responses', { openai: { user: 'ada' } }, { openai: { user: 'ada', store: false } }],
  ['azure.responses', { azure: { user: 'ada' } }, { azure: { user: 'ada', store: false } }],
  ['openai.responses', { openai: { store: true } }, { openai: { store: true } }],
  ['openai.chat', undefined, undefined],
])('%s with %j is given %j', async ([provider, providerOptions, given]) => {
  expect((await callTo(provider, 'gpt-5.6', { providerOptions })).providerOptions).toEqual(given);
});

test.for([
  ['that was stored on the server', {}, null, []],
  ['that is to be stored there', { store: true }, 'secret', []],
  ['that carries its own reasoning', {}, 'secret', ['rs_1', 'msg_1']],
])('a response %s refers to no item that could expire', async ([, openai, reasoningEncryptedContent, ids]) => {
  const content = [
    { type: 'thinking', thinking: '', extra: { openai: { itemId: 'rs_1', reasoningEncryptedContent } } },
    { type: 'text', text: 'Off.', extra: { openai: { itemId: 'msg_1', phase: 'final_answer' } } },
  ];
  const response = { role: 'assistant', kind: 'response', provider: 'ai-sdk:openai.responses', content };
  const { prompt } = await callTo('openai.responses', 'gpt-5.6', { providerOptions: { openai } }, [GO, response, GO]);
  expect(prompt[2].content.flatMap((part) => part.providerOptions.openai.itemId ?? [])).toEqual(ids);
  expect(prompt[2].content[1]).toMatchObject({ text: 'Off.', providerOptions: { openai: { phase: 'final_answer' } } });
});

test.for([
  ['us.anthropic.claude-sonnet-4-5-20250929-v1:0', {}, { type: 'default' }],
  ['us.anthropic.claude-sonnet-4-5-20250929-v1:0', { cache: false }, undefined],
  ['anthropic.claude-3-haiku-20240307-v1:0', {}, undefined],
  ['meta.llama3-70b-instruct-v1:0', {}, undefined],
])("Bedrock's %s with %j gets the cache point %j", async ([modelId, options, point]) => {
  const { prompt } = await callTo('amazon-bedrock', modelId, options);
  expect(prompt.map(({ providerOptions }) => providerOptions?.bedrock?.cachePoint)).toEqual([point, point]);
});
