import type { ProviderBlock, ResponseBlock } from '../../messages/blocks.ts';
import type { DraftBlock, DraftCall } from '../../messages/draft.ts';
import { copyJson, isJsonObject, type JsonObject, sameJson } from '../../messages/json.ts';
import type { Message, ResponseMessage } from '../../messages/messages.ts';
import { ModelError } from '../model-error.ts';
import type { ResponseSink } from '../model.ts';
import { isBlank, legalName, withoutLastThinking } from '../wire.ts';
import type { MembraneBlock, MembraneCall, MembraneMessage } from './contract.ts';
import { membraneContent, membraneResult, type RoundReader, type ToolMode } from './mode.ts';
import { stopOf } from './outcome.ts';
import { otherThan, participantOf, spokenContent, USER } from './speakers.ts';

const MAX_NAME_LENGTH = 128;

export function nativeMode(agent: string): ToolMode {
  let held: MembraneBlock[] = [];

  function messagesOf(messages: readonly Message[]): MembraneMessage[] {
    const all = messages.map((message): MembraneMessage => {
      if (message.kind === 'response') return { participant: agent, content: responseContent(message) };
      if (message.kind !== 'results') {
        return { participant: participantOf(message, agent), content: membraneContent(spokenContent(message, agent)) };
      }
      const content = message.content.map((result) => ({ type: 'tool_result' as const, ...membraneResult(result) }));
      return { participant: otherThan(agent, USER), content };
    });
    return all.filter(({ content }) => content.length > 0);
  }

  const reader = (sink: ResponseSink): RoundReader => ({
    show(event) {
      if (event.type === 'block') {
        const { toolId: id = '', toolName: name, input } = event.event.block;
        if (name !== undefined && event.event.event === 'block_complete') {
          sink.open({ type: 'tool_use', id, name, arguments: jsonOf(input ?? {}), whole: true });
        }
      } else if (event.meta.type === 'text') sink.text(event.content);
      else if (event.meta.type === 'thinking') sink.thinking(event.content);
    },
    end(event) {
      if (event.type === 'tool-calls') {
        held = event.context.roundContent ?? [];
        const blocks = held.map(draftOf);
        if (held.some(isUnfinished)) return { stop: 'max_tokens', providerStop: 'incomplete', blocks };
        return { stop: 'clean', providerStop: 'tool_use', blocks };
      }
      if (event.type === 'tool-attempt') throw new ModelError('bad_call', "membrane couldn't read the model's call");
      const { content } = event.response;
      const lastRound = content.slice(content.findLastIndex(({ type }) => type === 'tool_result') + 1);
      return { ...stopOf(event), blocks: lastRound.map(draftOf) };
    },
  });

  return {
    history: (messages) => withBreakpoints(messagesOf(messages), agent),
    reader,
    // The marker is membrane's own record, and is not sent.
    holds: (committed) =>
      sameJson(
        copyJson(responseContent(committed)),
        copyJson(held.map((block) => ({ ...block, unparseableInput: undefined }))),
      ),
    result: membraneResult,
    injected: messagesOf,
  };
}

/** The provider's own item, which membrane's Responses adapter keeps on each block. */
function rawItemOf(block: object): JsonObject {
  return 'rawItem' in block && isJsonObject(block.rawItem) ? block.rawItem : {};
}

/** That adapter dispatches the calls of a response that was cut off, and only the items show the cut. */
function isUnfinished(block: MembraneBlock): boolean {
  const { status } = rawItemOf(block);
  return status === 'incomplete' || status === 'in_progress';
}

/** Marks the end of the last two user turns: one writes the cache, and the other reads what the last request wrote. */
function withBreakpoints(messages: MembraneMessage[], agent: string): MembraneMessage[] {
  const isUsers = (message: MembraneMessage | undefined): boolean => !!message && message.participant !== agent;
  const ends = messages.filter((message, index) => isUsers(message) && !isUsers(messages[index + 1]));
  for (const end of ends.slice(-2)) end.cacheBreakpoint = true;
  return messages;
}

function responseContent({ content }: ResponseMessage): MembraneBlock[] {
  const blocks = content.filter((block) => !isBlank(block) && !isBareThinking(block));
  return withoutLastThinking(blocks).map(membraneBlock);
}

function isBareThinking(block: ResponseBlock): boolean {
  return block.type === 'thinking' && !block.signature && !block.extra;
}

function membraneBlock(block: ResponseBlock): MembraneBlock {
  if (block.type === 'provider') return block.block as MembraneBlock;
  if (block.type !== 'tool_use') {
    const { extra, ...named } = block;
    return { ...extra, ...named };
  }
  const { type, id, input, extra, unparseableInput } = block;
  // A raw item is sent in place of the call's fields, so it must not undo a repair.
  const raw = unparseableInput === undefined && extra?.id === id ? extra : undefined;
  return { ...raw, type, id, name: legalName(block.name, MAX_NAME_LENGTH), input };
}

function draftOf(block: MembraneBlock): DraftBlock {
  switch (block.type) {
    case 'text': {
      const { type, text, ...rest } = block;
      return text === '' && rest.rawItem ? providerBlock(block, rest.rawItem) : { type, text, ...extraOf(rest) };
    }
    case 'thinking': {
      const { type, thinking, signature, ...rest } = block;
      return { type, thinking, ...(signature && { signature }), ...extraOf(rest) };
    }
    case 'redacted_thinking': {
      const { type, data, ...rest } = block;
      return { type, data, ...extraOf(rest) };
    }
    case 'tool_use':
      return callOf(block);
    default:
      return providerBlock(block, block);
  }
}

function callOf({ type, id, name, input, unparseableInput, ...rest }: MembraneCall & { type: 'tool_use' }): DraftCall {
  const whole = unparseableInput === undefined;
  const { extra } = extraOf(rest);
  // Where the model's own text is kept, `input` may be `{}` for text that didn't parse.
  const { arguments: written } = rawItemOf(rest);
  const text = unparseableInput ?? (typeof written === 'string' ? written : jsonOf(input));
  return { type, id, name, arguments: text, whole, extra: extra && { ...extra, id } };
}

function extraOf(fields: object): { extra?: JsonObject } {
  const extra = copyJson(fields as JsonObject);
  return Object.keys(extra).length > 0 ? { extra } : {};
}

/** membrane carries a server-side tool's call or result as empty text, with the provider's block inside. */
function providerBlock(block: object, item: unknown): ProviderBlock {
  const { type, id, tool_use_id: answers }: JsonObject = isJsonObject(item) ? item : {};
  const draft: ProviderBlock = { type: 'provider', block: copyJson(block as JsonObject) };
  if (String(type).endsWith('_tool_use')) draft.opens = String(id);
  if (String(type).endsWith('_tool_result')) draft.closes = String(answers);
  return draft;
}

/**
 * membrane has already parsed the arguments. A number that lost digits there is written so that the engine still
 * sees it: `JSON.stringify` would turn an overflow into `null`, and a very long id into a plausible quantity.
 */
function jsonOf(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(jsonOf).join(',')}]`;
  if (isJsonObject(value)) {
    return `{${Object.entries(value)
      .map(([key, inner]) => `${JSON.stringify(key)}:${jsonOf(inner)}`)
      .join(',')}}`;
  }
  if (typeof value !== 'number' || Math.abs(value) < 1e21) return JSON.stringify(value ?? null);
  if (!Number.isFinite(value)) return '1e999';
  return /\d{14}/.test(String(value)) ? BigInt(value).toString() : String(value);
}
