/** The engine's facts in the words of OpenTelemetry's GenAI semantic conventions. */
import { SpanStatusCode } from '@opentelemetry/api';
import type { Attributes, Span, Tracer } from '@opentelemetry/api';
import { ModelError } from '../models/model-error.ts';
import { textOf } from '../messages/blocks.ts';
import type { Usage } from '../messages/draft.ts';
import type { Message } from '../messages/messages.ts';

export interface Tracing {
  tracer: Tracer;
  content: boolean;
  /** What every span of the agent carries. */
  common: Attributes;
}

/** Set on a request or call that a stop cut short. A stop is not an error. */
export const STOPPED = 'turnwright.stopped';

/** The AI SDK's names for providers that the conventions call something else. */
const PROVIDER_NAMES = Object.entries({
  'google.vertex': 'gcp.vertex_ai',
  google: 'gcp.gemini',
  'amazon-bedrock': 'aws.bedrock',
  azure: 'azure.ai.openai',
  mistral: 'mistral_ai',
  xai: 'x_ai',
});

export function modelAttributes(provider: string, model: string): Attributes {
  const bare = provider.replace(/^(xml\+)?(ai-sdk:)?/, '');
  const name = PROVIDER_NAMES.find(([start]) => `${bare}.`.startsWith(`${start}.`))?.[1] ?? bare.split('.')[0];
  return { 'gen_ai.provider.name': name, 'gen_ai.request.model': model };
}

/** The conventions count cached tokens as input, where the engine keeps them apart. */
export function usageAttributes({ inputTokens, outputTokens, cacheReadTokens, cacheWriteTokens }: Usage): Attributes {
  return {
    'gen_ai.usage.input_tokens': inputTokens + cacheReadTokens + cacheWriteTokens,
    'gen_ai.usage.output_tokens': outputTokens,
    'gen_ai.usage.cache_read.input_tokens': cacheReadTokens,
    'gen_ai.usage.cache_write.input_tokens': cacheWriteTokens,
  };
}

export function markFailed(span: Span, type: string, message: string | undefined): void {
  span.setAttribute('error.type', type).setStatus({ code: SpanStatusCode.ERROR, message });
}

/** Only a `ModelError`'s summary is the engine's own words. Any other text may quote the conversation. */
export function markError(span: Span, error: Error | undefined, content: boolean): void {
  const known = error instanceof ModelError ? error : undefined;
  const type = String(known?.status ?? known?.failure ?? error?.name ?? '_OTHER');
  markFailed(span, type, content ? error?.message : known?.summary);
}

export function inputMessages(messages: readonly Message[]): string {
  return JSON.stringify(
    messages.map(({ role, kind, content }) => ({ role: kind === 'results' ? 'tool' : role, parts: partsOf(content) })),
  );
}

export function outputMessages(content: Message['content'], finishReason: string): string {
  return JSON.stringify([{ role: 'assistant', parts: partsOf(content), finish_reason: finishReason }]);
}

/** Media, signatures and providers' own blocks are left out. */
function partsOf(content: Message['content']): object[] {
  return content.flatMap((block): object[] => {
    switch (block.type) {
      case 'text':
        return [{ type: 'text', content: block.text }];
      case 'thinking':
        return [{ type: 'reasoning', content: block.thinking }];
      case 'tool_use':
        return [
          { type: 'tool_call', id: block.id, name: block.name, arguments: block.unparseableInput ?? block.input },
        ];
      case 'tool_result':
        return [{ type: 'tool_call_response', id: block.toolUseId, response: textOf(block.content) }];
      default:
        return [];
    }
  });
}
