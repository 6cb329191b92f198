import { z } from 'zod';
import { parseOptions } from '../../options.ts';
import type { JsonObject } from '../../messages/json.ts';
import {
  endpointOf,
  type HttpModelOptions,
  httpOptions,
  jsonObjectOption,
  keyFromEnvironment,
  withoutFields,
} from '../http/options.ts';
import { sessionsOver } from '../http/session.ts';
import type { Model, ModelContext } from '../model.ts';
import { checkToolNames, listOrNothing } from '../wire.ts';
import { containerWriter } from './container.ts';
import { MAX_NAME_LENGTH, messageWriter } from './request.ts';
import { MessageReader } from './response.ts';

/** The API's own `thinking` field. Claude 4.6 and later take `adaptive`, and 4.6 and earlier take `enabled`. */
export type AnthropicThinking =
  | { type: 'adaptive'; display?: 'summarized' | 'omitted' | null }
  | { type: 'enabled'; budget_tokens: number; display?: 'summarized' | 'omitted' | null }
  | { type: 'disabled' | 'between_tools' };

/** What `anthropic` takes. */
export interface AnthropicOptions extends HttpModelOptions {
  /** Defaults to `ANTHROPIC_API_KEY`. */
  apiKey?: string;
  /** Without `/v1`. Defaults to `https://api.anthropic.com`. */
  baseURL?: string;
  thinking?: AnthropicThinking;
  /** Tools that Anthropic runs itself, as its API describes them. */
  serverTools?: readonly object[];
  /** How long the prompt cache lasts, or `false` for no cache markers. Defaults to `'5m'`. */
  cache?: '5m' | '1h' | false;
}

/** The default room for a response, beyond any thinking budget. */
const ANSWER_TOKENS = 16_384;

const optionsSchema = httpOptions
  .extend({
    thinking: z
      .discriminatedUnion('type', [
        z.looseObject({ type: z.literal('enabled'), budget_tokens: z.int().min(1024) }),
        z.looseObject({ type: z.enum(['adaptive', 'disabled', 'between_tools']) }),
      ])
      .optional(),
    serverTools: z.array(jsonObjectOption.and(z.looseObject({ type: z.string() }))).default([]),
    cache: z.literal(['5m', '1h', false]).default('5m'),
  })
  .superRefine(withoutFields('model', 'messages', 'system', 'tools', 'stream', 'max_tokens', 'thinking'))
  .refine(({ baseURL = '' }) => !/\/v1(\/messages)?\/?$/.test(baseURL), { path: ['baseURL'], error: 'leave out /v1' })
  .refine(({ thinking, maxTokens = Infinity }) => thinking?.type !== 'enabled' || thinking.budget_tokens < maxTokens, {
    path: ['maxTokens'],
    error: 'must be more than thinking.budget_tokens',
  });

type Settings = z.output<typeof optionsSchema>;

/** A model behind Anthropic's streaming Messages API. */
export function anthropic(options: AnthropicOptions): Model {
  const settings = parseOptions('anthropic', optionsSchema, options);
  const { baseURL = 'https://api.anthropic.com', serverTools, cache } = settings;
  const key = settings.apiKey || keyFromEnvironment('anthropic', 'ANTHROPIC_API_KEY');
  const headers = { 'x-api-key': key, 'anthropic-version': '2023-06-01' };
  const marker = cache ? { type: 'ephemeral', ...(cache === '1h' && { ttl: cache }) } : undefined;
  return {
    provider: 'anthropic',
    id: settings.model,
    preamble: serverTools.length > 0 ? JSON.stringify(serverTools) : undefined,
    checkTools(tools) {
      checkToolNames('anthropic', tools, MAX_NAME_LENGTH);
      const taken = tools.find(({ name }) => serverTools.some((tool) => tool.name === name));
      if (taken) throw new TypeError(`anthropic: tools.${taken.name}: one of serverTools has the same name`);
    },
    open: sessionsOver(endpointOf(baseURL, '/v1/messages', headers, settings), {
      head: (context) => headOf(settings, context, marker),
      writer(body) {
        const writers = [messageWriter(body, marker), containerWriter(body, settings.body?.container)];
        return (message) => writers.forEach((write) => write(message));
      },
      reader: (sink) => new MessageReader(sink, maxTokensOf(settings)),
    }),
  };
}

function maxTokensOf({ maxTokens, thinking }: Settings): number {
  return maxTokens ?? ANSWER_TOKENS + (thinking?.type === 'enabled' ? thinking.budget_tokens : 0);
}

function headOf(settings: Settings, context: ModelContext, marker: object | undefined): JsonObject {
  const { model, thinking, serverTools, body } = settings;
  const system: JsonObject[] = context.system?.trim() ? [{ type: 'text', text: context.system }] : [];
  const tools = context.tools.map(({ name, description, inputSchema }): JsonObject => ({
    name,
    description,
    input_schema: inputSchema,
  }));
  // The prompt runs tools, then system, so one marker at the end covers both.
  const last = system[0] ?? tools.at(-1);
  if (last) last.cache_control = marker;
  return {
    model,
    max_tokens: maxTokensOf(settings),
    stream: true,
    thinking,
    ...body,
    container: undefined,
    stop_sequences: listOrNothing(body?.stop_sequences, context.stopSequences),
    tools: listOrNothing(serverTools, tools),
    system: listOrNothing(system),
  };
}
