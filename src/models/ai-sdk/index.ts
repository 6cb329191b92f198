import type { LanguageModelV3, LanguageModelV3CallOptions, SharedV3ProviderOptions } from '@ai-sdk/provider';
import { z } from 'zod';
import { objectWith, parseOptions } from '../../options.ts';
import { isJsonObject, type JsonObject } from '../../messages/json.ts';
import { claudeLimits, claudeVersion } from '../claude.ts';
import { httpOptions, jsonObjectOption } from '../http/options.ts';
import type { Model, ModelContext, ModelLimits, ToolSpec } from '../model.ts';
import { withReasoningTags } from '../reasoning-tags.ts';
import { checkToolNames, listOrNothing } from '../wire.ts';
import { withoutStoring } from './items.ts';
import { MAX_NAME_LENGTH, Prompt } from './prompt.ts';
import { Session } from './session.ts';

export { type AiSdkToolsOptions, fromAiSdkTools } from './tools.ts';

/** A language model from a provider package of AI SDK 6 (`v3`) or later (`v4`). */
export interface AiSdkModel {
  readonly specificationVersion: 'v3' | 'v4';
  readonly provider: string;
  readonly modelId: string;
  doStream(options: never): PromiseLike<unknown>;
}

/** The AI SDK's own call settings, under its names, except for the first and the last two. */
export interface AiSdkOptions {
  /** The most tokens that one response may hold. */
  maxTokens?: number;
  temperature?: number;
  topP?: number;
  topK?: number;
  presencePenalty?: number;
  frequencyPenalty?: number;
  seed?: number;
  /** Read by `v4` models only. */
  reasoning?: 'provider-default' | 'none' | 'minimal' | 'low' | 'medium' | 'high' | 'xhigh' | 'max';
  headers?: Record<string, string>;
  providerOptions?: Record<string, JsonObject>;
  /** Tools that the provider runs itself, by name, as in `{ web_search: anthropic.tools.webSearch_20250305() }`. */
  providerTools?: Record<string, object>;
  /** Whether to set Claude's cache markers, at Anthropic or Bedrock. Other providers ignore them. Default true. */
  cache?: boolean;
}

const modelSchema = z.object({
  model: objectWith<AiSdkModel>("a provider's language model", 'doStream').refine(
    ({ specificationVersion }) => ['v3', 'v4'].includes(specificationVersion),
    'expected specificationVersion v3 or v4; update the provider package',
  ),
});

const number = z.number().optional();
const NOT_A_PROVIDER_TOOL = "expected one of a provider's own tools";

const optionsSchema = httpOptions.pick({ maxTokens: true, headers: true }).extend({
  temperature: number,
  topP: number,
  topK: number,
  presencePenalty: number,
  frequencyPenalty: number,
  seed: number,
  reasoning: z.string().optional(),
  providerOptions: z.record(z.string(), jsonObjectOption).optional(),
  providerTools: z
    .record(
      z.string(),
      z.object({
        type: z.literal('provider', NOT_A_PROVIDER_TOOL),
        id: z.templateLiteral([z.string(), '.', z.string()], NOT_A_PROVIDER_TOOL),
        args: jsonObjectOption.default({}),
      }),
    )
    .default({}),
  cache: z.boolean().default(true),
});

/** Any AI SDK language model as a Model. Only its `doStream` is used, so the SDK's loop and retries play no part. */
export function fromAiSdk(languageModel: AiSdkModel, options: AiSdkOptions = {}): Model {
  parseOptions('fromAiSdk', modelSchema, { model: languageModel });
  const {
    maxTokens,
    providerTools,
    providerOptions: given,
    cache,
    ...settings
  } = parseOptions('fromAiSdk', optionsSchema, options);
  const ownTools = Object.entries(providerTools).map(([name, tool]) => ({ ...tool, name }));
  const provider = `ai-sdk:${languageModel.provider}`;
  const providerOptions = withoutStoring(languageModel.provider, given);
  // Markers of ours beside the host's could be too many, or have lifetimes in the wrong order.
  const target = {
    provider,
    version: languageModel.specificationVersion,
    cache: cache && !providerOptions?.anthropic?.cacheControl,
    // Bedrock rejects a cache point for a model that has no cache.
    cachePoints: languageModel.provider.includes('bedrock') && claudeVersion(languageModel.modelId) >= 3.7,
    stores: Object.values(providerOptions ?? {}).some(({ store }) => store === true),
  };
  const callFor = ({
    tools,
    toolChoice: choice,
    stopSequences,
  }: ModelContext): Omit<LanguageModelV3CallOptions, 'prompt'> => ({
    ...settings,
    providerOptions: providerOptions as SharedV3ProviderOptions | undefined,
    maxOutputTokens: maxTokens,
    toolChoice: typeof choice === 'object' ? { type: 'tool', toolName: choice.name } : choice && { type: choice },
    stopSequences: listOrNothing(stopSequences) as string[] | undefined,
    tools: listOrNothing(
      ownTools,
      tools.map((tool) => toolFor(languageModel.provider, tool)),
    ) as LanguageModelV3CallOptions['tools'],
  });
  return {
    provider,
    id: languageModel.modelId,
    limits: limitsOf(languageModel, options),
    preamble: ownTools.length > 0 ? JSON.stringify(ownTools) : undefined,
    checkTools(tools) {
      checkToolNames('fromAiSdk', tools, MAX_NAME_LENGTH);
      const taken = tools.find(({ name }) => Object.hasOwn(providerTools, name));
      if (taken) throw new TypeError(`fromAiSdk: tools.${taken.name}: one of providerTools has the same name`);
    },
    // Of what is used here, the two versions differ only in how a prompt holds media.
    open: withReasoningTags(
      (context) => new Session(languageModel as LanguageModelV3, callFor(context), new Prompt(target, context)),
    ),
  };
}

/** A tool that one provider defines, with an id such as `anthropic.bash_20250124`, is a function to any other. */
function toolFor(provider: string, { providerFields, ...tool }: ToolSpec): object {
  const fields = providerFields?.aiSdk;
  if (fields?.type !== 'provider') return { type: 'function', ...tool, ...fields };
  const [definer = ''] = String(fields.id).split('.');
  return provider.includes(definer) ? { name: tool.name, args: {}, ...fields } : { type: 'function', ...tool };
}

function limitsOf({ provider, modelId }: AiSdkModel, { reasoning, providerOptions = {} }: AiSdkOptions): ModelLimits {
  const thinking = Object.values(providerOptions).map((given) => given.thinking ?? given.reasoningConfig);
  // For a Claude that has no adaptive thinking, the SDK makes a budget of `reasoning`.
  const hasBudget =
    thinking.some((given) => isJsonObject(given) && given.type === 'enabled') ||
    (claudeVersion(modelId) <= 4.5 && !['none', 'provider-default', undefined].includes(reasoning));
  const claude = claudeLimits(modelId, hasBudget);
  // Bedrock's Converse API has no `none`, and leaving the tools out instead would void the cache.
  const takesNone = !provider.includes('bedrock');
  return {
    ...claude,
    takesChoice: (choice) => (choice === 'none' ? takesNone : (claude?.takesChoice?.(choice) ?? true)),
  };
}
