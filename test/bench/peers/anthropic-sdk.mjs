// The Anthropic SDK's tool runner. By default the server holds a turn's history, so each round sends only what is new.
import Anthropic from '@anthropic-ai/sdk';
import { betaZodTool } from '@anthropic-ai/sdk/helpers/beta/zod';
import { API_KEY, MODEL } from '../script.mjs';
import { inputSchema } from './schema.mjs';

export function connect({ script, url, run }) {
  const client = new Anthropic({ apiKey: API_KEY, baseURL: url, openTelemetry: false });
  const tools = script.toolNames.map((name) =>
    betaZodTool({ name, description: name, inputSchema: inputSchema(), run }),
  );
  const images = script.imageData.map((data) => ({
    type: 'image',
    source: { type: 'base64', media_type: 'image/png', data },
  }));
  return () => {
    let history = [];
    return async (text, onText) => {
      const messages = [...history, { role: 'user', content: [{ type: 'text', text }, ...images] }];
      const runner = client.beta.messages.toolRunner({ model: MODEL, max_tokens: 4096, stream: true, tools, messages });
      for await (const response of runner) await response.on('text', onText).done();
      history = runner.params.messages;
    };
  };
}
