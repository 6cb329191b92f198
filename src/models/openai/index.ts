import { z } from 'zod';
import { parseOptions } from '../../options.ts';
import { claudeLimits } from '../claude.ts';
import { endpointOf, type HttpModelOptions, httpOptions, keyFromEnvironment, withoutFields } from '../http/options.ts';
import { sessionsOver } from '../http/session.ts';
import type { Model, ModelLimits } from '../model.ts';
import { checkToolNames } from '../wire.ts';
import { chatFormat } from './chat/format.ts';
import { MAX_NAME_LENGTH, OPENAI, serviceAt } from './destination.ts';
import { responsesFormat } from './responses/format.ts';

export { fromOpenAIMessages } from './import.ts';

/** What `openai` takes. */
export interface OpenAIOptions extends HttpModelOptions {
  /** The Responses API or Chat Completions. Defaults to `'responses'` for OpenAI's own URL, and otherwise `'chat'`. */
  api?: 'responses' | 'chat';
  /** OpenAI's own URL needs one, and defaults to `OPENAI_API_KEY`. Any other server is sent only a key passed here. */
  apiKey?: string;
  /** With its `/v1`. Defaults to `https://api.openai.com/v1`. */
  baseURL?: string;
}

/** `reserved` are the fields that the adapter writes, and those that would add a history of the server's to ours. */
const APIS = {
  chat: { path: '/chat/completions', format: chatFormat, reserved: ['messages', 'n'] },
  responses: {
    path: '/responses',
    format: responsesFormat,
    reserved: ['input', 'instructions', 'previous_response_id', 'conversation'],
  },
};

/** Fields of Chat Completions that OpenAI's Responses API rejects, and what it has for each. */
const CHAT_ONLY = Object.entries({
  reasoning_effort: 'body.reasoning.effort',
  response_format: 'body.text.format',
  verbosity: 'body.text.verbosity',
  max_tokens: 'maxTokens',
  max_completion_tokens: 'maxTokens',
});

const MAX_CHAT_TOOLS = 128;
const LIMITS: ModelLimits = { images: 1500 };

const optionsSchema = httpOptions
  .extend({ api: z.enum(['responses', 'chat']).optional() })
  .refine(({ baseURL = '' }) => !/\/(chat\/completions|responses)\/?$/.test(baseURL), {
    path: ['baseURL'],
    error: 'leave out /chat/completions or /responses',
  })
  .transform(({ baseURL = `${OPENAI}/v1`, api, ...rest }) => {
    const url = new URL(baseURL);
    return { ...rest, url, api: api ?? (url.origin === OPENAI ? 'responses' : 'chat') };
  })
  .superRefine((options, context) => {
    withoutFields('model', 'tools', 'stream', ...APIS[options.api].reserved)(options, context);
    for (const [field, instead] of options.api === 'responses' ? CHAT_ONLY : []) {
      if (options.body?.[field] === undefined) continue;
      const message = `the Responses API has no such field; use ${instead}, or set api to 'chat'`;
      context.addIssue({ code: 'custom', path: ['body', field], message });
    }
  });

/** A model behind OpenAI's Responses API or Chat Completions, at OpenAI or at any server that imitates it. */
export function openai(options: OpenAIOptions): Model {
  const settings = parseOptions('openai', optionsSchema, options);
  const { model, url, api, maxTokens, body } = settings;
  const service = serviceAt(url);
  const isOwnUrl = service === 'openai';
  const key = settings.apiKey || (isOwnUrl && keyFromEnvironment('openai', 'OPENAI_API_KEY'));
  const headers: Record<string, string> = key ? { authorization: `Bearer ${key}` } : {};
  const to = { server: url.host, service, model, maxTokens, body };
  const { path, format } = APIS[api];
  return {
    provider: 'openai',
    id: model,
    limits: isOwnUrl ? LIMITS : { takesChoice: claudeLimits(model)?.takesChoice },
    checkTools(tools) {
      checkToolNames('openai', tools, MAX_NAME_LENGTH);
      if (service && api === 'chat' && tools.length > MAX_CHAT_TOOLS) {
        throw new TypeError(`openai: tools: Chat Completions takes at most ${MAX_CHAT_TOOLS}, not ${tools.length}`);
      }
    },
    open: sessionsOver(endpointOf(url.href, path, headers, settings), format(to)),
  };
}
