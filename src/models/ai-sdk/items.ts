/**
 * By default OpenAI's Responses provider has the server store each response, and later sends only the ids of its items.
 * Those expire, and every request that names one then fails. So a history always carries its own content.
 */
import type { ResponseBlock } from '../../messages/blocks.ts';
import type { JsonObject } from '../../messages/json.ts';

type ProviderOptions = Record<string, JsonObject>;

/** Adds `store: false` for a Responses provider, unless the host has chosen. */
export function withoutStoring(provider: string, options: ProviderOptions | undefined): ProviderOptions | undefined {
  if (!provider.endsWith('.responses')) return options;
  // Azure's provider reads OpenAI's options only if it is given none of its own.
  const name = provider.includes('azure') && options?.azure ? 'azure' : 'openai';
  return { ...options, [name]: { ...options?.[name], store: options?.[name]?.store ?? false } };
}

/** Takes the ids off a response's items, if the server would look any of them up. `stores` is the request's `store`. */
export function withoutReferences(blocks: ResponseBlock[], stores: boolean): ResponseBlock[] {
  const reasoning = blocks.flatMap((block) => (block.type === 'thinking' ? metadataOf(block) : []));
  const isCarried =
    reasoning.every(({ itemId }) => !itemId) || reasoning.some((each) => each.reasoningEncryptedContent);
  if (isCarried && !stores) return blocks;
  return blocks.map((block) => {
    if (block.type === 'provider' || !block.extra) return block;
    const extra = Object.entries(block.extra as ProviderOptions).map(([name, fields]) => [
      name,
      { ...fields, itemId: undefined },
    ]);
    return { ...block, extra: Object.fromEntries(extra) as JsonObject };
  });
}

function metadataOf({ extra = {} }: { extra?: JsonObject }): JsonObject[] {
  return Object.values(extra as ProviderOptions);
}
