import { createAnthropic } from '@ai-sdk/anthropic';
import { createAnthropic as createAnthropicV4 } from '@ai-sdk/anthropic-v4';
import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import { fromAiSdk } from 'turnwright/ai-sdk';

export const KEY = 'test-key-0123456789';

const at = (api) => ({ baseURL: `${api.url}/v1`, apiKey: KEY });

const claude = (create, name) => ({
  name,
  tools: create({ apiKey: KEY }).tools,
  via: (api, { model = 'claude-sonnet-5-5', ...options } = {}) => fromAiSdk(create(at(api))(model), options),
});

export const claudes = [
  claude(createAnthropic, 'AI SDK anthropic (v3)'),
  claude(createAnthropicV4, 'AI SDK anthropic (v4)'),
];

export const compatible = {
  name: 'AI SDK openai-compatible',
  via: (api, options = {}) =>
    fromAiSdk(createOpenAICompatible({ ...at(api), name: 'local', includeUsage: true })('qwen3'), options),
};

export const aiSdkModels = [...claudes, compatible];
