import { parseOptions } from '../../options.ts';
import { endpointOf, type HttpModelOptions, httpOptions, keyFromEnvironment, withoutFields } from '../http/options.ts';
import { sessionsOver } from '../http/session.ts';
import type { Model } from '../model.ts';
import { checkToolNames, listOrNothing } from '../wire.ts';
import { ChatWriter, MAX_NAME_LENGTH } from './request.ts';
import { CompletionReader } from './response.ts';

/** What `openai` takes. */
export interface OpenAIOptions extends HttpModelOptions {
  /** OpenAI's own URL needs one, and defaults to `OPENAI_API_KEY`. Any other server is sent only a key passed here. */
  apiKey?: string;
  /** With its `/v1`. Defaults to `https://api.openai.com/v1`. */
  baseURL?: string;
}

const OPENAI = 'https://api.openai.com';

const optionsSchema = httpOptions
  .superRefine(withoutFields('model', 'messages', 'tools', 'stream', 'n'))
  .refine(({ baseURL = '' }) => !/\/chat\/completions\/?$/.test(baseURL), {
    path: ['baseURL'],
    error: 'leave out /chat/completions',
  });

/** A model behind streaming Chat Completions: OpenAI's, or that of any server that imitates it. */
export function openai(options: OpenAIOptions): Model {
  const settings = parseOptions('openai', optionsSchema, options);
  const { model, baseURL = `${OPENAI}/v1`, maxTokens, body } = settings;
  const { origin, host: server } = new URL(baseURL);
  const key = settings.apiKey || (origin === OPENAI && keyFromEnvironment('openai', 'OPENAI_API_KEY'));
  const headers: Record<string, string> = key ? { authorization: `Bearer ${key}` } : {};
  // OpenAI's reasoning models reject the older name, and many other servers ignore the newer one.
  const limitField = origin === OPENAI || /^(gpt-[5-9]|o\d)/.test(model) ? 'max_completion_tokens' : 'max_tokens';
  const rejectsStop = /\b(gpt-[5-9]|o\d|grok-[3-9])/.test(model);
  const limit = [body?.max_completion_tokens, body?.max_tokens, maxTokens].find((each) => typeof each === 'number');
  return {
    provider: 'openai',
    id: model,
    checkTools: (tools) => checkToolNames('openai', tools, MAX_NAME_LENGTH),
    open: sessionsOver(endpointOf(baseURL, '/chat/completions', headers, settings), {
      head: ({ tools, stopSequences }) => ({
        model,
        stream: true,
        stream_options: { include_usage: true },
        [limitField]: maxTokens,
        ...body,
        stop: listOrNothing(body?.stop, rejectsStop ? [] : stopSequences),
        tools: listOrNothing(
          tools.map(({ name, description, inputSchema: parameters }) => ({
            type: 'function',
            function: { name, description, parameters },
          })),
        ),
      }),
      writer(requestBody, { system }) {
        const writer = new ChatWriter(requestBody, { server, model }, system);
        return (message) => writer.write(message);
      },
      reader: (sink, { stopSequences }) =>
        new CompletionReader(sink, server, limit, rejectsStop ? stopSequences : undefined),
    }),
  };
}
