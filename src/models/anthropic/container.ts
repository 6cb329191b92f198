/**
 * A server call that runs code can wait in its container for a client's result, and the API then demands that
 * container's id. The id is stored as a block of its response, so that it outlasts the process.
 */
import type { ProviderBlock, ResponseBlock } from '../../messages/blocks.ts';
import { isJsonObject } from '../../messages/json.ts';
import type { Message } from '../../messages/messages.ts';
import { trackProviderCalls } from '../../messages/replay.ts';

export function containerBlock(id: string): ProviderBlock {
  return { type: 'provider', block: { type: 'container', id } };
}

export function isContainer(block: ResponseBlock): block is ProviderBlock {
  return block.type === 'provider' && block.block.type === 'container';
}

/**
 * Given each message in order, returns the fields of a request that ends with it. They name the container only while a
 * call waits in it: containers expire, and the API rejects the id of one that has.
 */
export function containerTracker(hosts: unknown): (message: Message) => object | undefined {
  const pending = new Set<string>();
  let id: unknown;
  return (message) => {
    if (message.kind === 'response') {
      trackProviderCalls(pending, message.content);
      id = pending.size > 0 ? (message.content.find(isContainer)?.block.id ?? id) : undefined;
    }
    const named = isJsonObject(hosts) ? { ...hosts, id } : id;
    const container = id ? named : hosts;
    return container ? { container } : undefined;
  };
}
