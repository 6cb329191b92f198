import { z } from 'zod';
import { parseOptions } from '../../options.ts';
import { isJsonObject, type JsonObject } from '../../messages/json.ts';
import { claudeLimits, claudeVersion, defaultMaxTokens } from '../claude.ts';
import { type HttpModelOptions, httpOptions, jsonObjectOption, withoutFields } from '../http/options.ts';
import { sessionsOver, type WireFormat } from '../http/session.ts';
import type { Model, ModelContext, ResponseSink, ToolSpec } from '../model.ts';
import { checkToolNames, listOrNothing } from '../wire.ts';
import { containerTracker } from './container.ts';
import { baseURLOption, messagesEndpoint } from './endpoint.ts';
import { MAX_NAME_LENGTH, messageWriter } from './request.ts';
import { MessageReader } from './response.ts';
import { THREADS_BETA, threaded } from './threads.ts';
import { UPDATES_BETA } from './updates.ts';

export { fromAnthropicMessages } from './import.ts';

/** The API's own `thinking` field. Claude 4.6 and later take `adaptive`, and 4.6 and earlier take `enabled`. */
export type AnthropicThinking =
  | { type: 'adaptive'; display?: 'summarized' | 'omitted' | 'updates' | null }
  | { type: 'enabled'; budget_tokens: number; display?: 'summarized' | 'omitted' | null }
  | { type: 'disabled' | 'between_tools' };

/** What `anthropic` takes. */
export interface AnthropicOptions extends HttpModelOptions {
  /** Defaults to `ANTHROPIC_API_KEY` or `ANTHROPIC_AUTH_TOKEN`, which go only to Anthropic or to `ANTHROPIC_BASE_URL`. */
  apiKey?: string;
  /** Without `/v1`. Defaults to `ANTHROPIC_BASE_URL`, and then to `https://api.anthropic.com`. */
  baseURL?: string;
  /** Under `display: 'updates'` or `type: 'between_tools'`, Claude's notes between calls are published as its words. */
  thinking?: AnthropicThinking;
  /** Whether a call's arguments are sent as they are written, not once they are whole. Defaults to true for Claude. */
  eagerArguments?: boolean;
  /** Tools that Anthropic runs itself, as its API describes them. */
  serverTools?: readonly object[];
  /** How long the prompt cache lasts, or `false` for no cache markers. Defaults to `'5m'`. */
  cache?: '5m' | '1h' | false;
  /** Sends only what is new with each request. Defaults to false, since the server then retains the conversation. */
  threads?: boolean;
}

const optionsSchema = httpOptions
  .extend({
    baseURL: baseURLOption,
    eagerArguments: z.boolean().optional(),
    thinking: z
      .discriminatedUnion('type', [
        z.looseObject({ type: z.literal('enabled'), budget_tokens: z.int().min(1024) }),
        z.looseObject({ type: z.enum(['adaptive', 'disabled', 'between_tools']) }),
      ])
      .optional(),
    serverTools: z.array(jsonObjectOption.and(z.looseObject({ type: z.string() }))).default([]),
    cache: z.literal(['5m', '1h', false]).default('5m'),
    threads: z.boolean().default(false),
  })
  .superRefine(withoutFields('model', 'messages', 'system', 'tools', 'stream', 'max_tokens', 'thinking'))
  .refine(({ thinking, maxTokens = Infinity }) => thinking?.type !== 'enabled' || thinking.budget_tokens < maxTokens, {
    path: ['maxTokens'],
    error: 'must be more than thinking.budget_tokens',
  })
  // A server that only imitates the API would pass over the field, and take what is new for the whole conversation.
  .refine(({ threads, model }) => !threads || claudeVersion(model) > 0, {
    path: ['threads'],
    error: 'needs a Claude model',
  });

type Settings = z.output<typeof optionsSchema>;

/** A model behind Anthropic's streaming Messages API. */
export function anthropic(options: AnthropicOptions): Model {
  const settings = parseOptions('anthropic', optionsSchema, options);
  const { model, thinking, serverTools, cache, threads } = settings;
  const displaysUpdates = thinking?.display === 'updates';
  const thinkingIsUpdates = claudeVersion(model) > 0 && (displaysUpdates || thinking?.type === 'between_tools');
  const betas = [...(displaysUpdates ? [UPDATES_BETA] : []), ...(threads ? [THREADS_BETA] : [])];
  const endpoint = messagesEndpoint(settings, betas);
  const marker = cache ? { type: 'ephemeral', ...(cache === '1h' && { ttl: cache }) } : undefined;
  const container = settings.body?.container;
  const asked = { maxTokens: maxTokensOf(settings), thinkingIsUpdates };
  const reader = (sink: ResponseSink): MessageReader => new MessageReader(sink, asked);
  const format: WireFormat = {
    head: (context) => headOf(settings, context, marker),
    writer(body) {
      const write = messageWriter(body, marker);
      const fieldsAfter = containerTracker(container);
      return (message) => {
        write(message);
        body.lastFields = fieldsAfter(message);
      };
    },
    reader,
    responder: threads ? threaded({ marker, container, reader }) : undefined,
  };
  return {
    provider: 'anthropic',
    id: model,
    // A server that only imitates the API may pass over a document without a word.
    limits: claudeLimits(model, thinking?.type === 'enabled') ?? { pdfBytes: 0 },
    preamble: serverTools.length > 0 ? JSON.stringify(serverTools) : undefined,
    checkTools(tools) {
      checkToolNames('anthropic', tools, MAX_NAME_LENGTH);
      const taken = tools.find(({ name }) => serverTools.some((tool) => tool.name === name));
      if (taken) throw new TypeError(`anthropic: tools.${taken.name}: one of serverTools has the same name`);
      const bare = tools.find((tool) => isAnthropics(tool) && takesNothing(tool));
      if (bare)
        throw new TypeError(`anthropic: tools.${bare.name}: input: needed, since its calls are checked against it`);
    },
    open: sessionsOver(endpoint, format),
  };
}

/** One of the tools that Anthropic describes and the client runs, such as `bash_20250124`. */
function isAnthropics({ providerFields }: ToolSpec): boolean {
  return (providerFields?.anthropic?.type ?? 'custom') !== 'custom';
}

function takesNothing({ inputSchema: { properties, additionalProperties } }: ToolSpec): boolean {
  return additionalProperties === false && Object.keys(properties ?? {}).length === 0;
}

function maxTokensOf({ model, maxTokens, thinking }: Settings): number {
  return maxTokens ?? defaultMaxTokens(model, thinking?.type === 'enabled' ? thinking.budget_tokens : 0);
}

function headOf(settings: Settings, context: ModelContext, marker: object | undefined): JsonObject {
  const { model, thinking, serverTools, body, eagerArguments = claudeVersion(model) > 0 } = settings;
  const system: JsonObject[] = context.system?.trim() ? [{ type: 'text', text: context.system }] : [];
  const tools = context.tools.map((tool): JsonObject => {
    const { name, description, inputSchema, providerFields } = tool;
    const described = { description, input_schema: inputSchema, eager_input_streaming: eagerArguments || undefined };
    return { name, ...(!isAnthropics(tool) && described), ...providerFields?.anthropic };
  });
  // The prompt runs tools, then system, so one marker at the end covers both. A deferred tool is not in it.
  const last = system[0] ?? tools.findLast((tool) => !tool.defer_loading);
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
    tool_choice: choiceOf(context, body?.tool_choice),
    system: listOrNothing(system),
  };
}

/** `standing` is the host's own, from `body`. What it says of parallel calls still holds. */
function choiceOf({ toolChoice: choice }: ModelContext, standing: unknown): unknown {
  if (!choice) return standing;
  if (choice === 'none') return { type: 'none' };
  const forced = choice === 'required' ? { type: 'any' } : { type: 'tool', name: choice.name };
  return {
    ...forced,
    disable_parallel_tool_use: isJsonObject(standing) ? standing.disable_parallel_tool_use : undefined,
  };
}
