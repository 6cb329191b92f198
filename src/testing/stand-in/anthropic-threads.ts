import type { IncomingHttpHeaders } from 'node:http';
import { z } from 'zod';
import { isJsonObject, type JsonObject, parseJson, sameJson } from '../../messages/json.ts';
import { demand, Rejection, shaped } from './dialect.ts';

const BETA = 'message-threads-2026-08-12';

/** Every request of a thread must agree on these. */
const FIXED_FIELDS = ['model', 'tool_choice', 'thinking'];

const threadedSchema = z.object({
  thread: z.discriminatedUnion('type', [
    z.strictObject({ type: z.literal('create') }),
    z.strictObject({ type: z.literal('continue'), previous_message_id: z.string() }),
  ]),
  messages: z.array(z.looseObject({})),
});

interface Held {
  /** A request's body, with its response as the last message. */
  body: JsonObject & { messages: JsonObject[] };
  continued: boolean;
}

/** The conversations that the server holds, each under the id of its last response. */
export class Threads {
  readonly #held = new Map<unknown, Held>();

  expire(): void {
    this.#held.clear();
  }

  /** The request as it would be without threads. */
  whole(body: JsonObject, headers: IncomingHttpHeaders): JsonObject {
    const { thread: given, ...fields } = body;
    if (given == null) return fields;
    const betas = String(headers['anthropic-beta']).split(/\s*,\s*/);
    demand(betas.includes(BETA), `thread: needs the anthropic-beta ${BETA}`);
    const { thread, messages } = shaped(threadedSchema, body);
    if (thread.type === 'create') return fields;
    demand(!('system' in body || 'tools' in body), 'system and tools: a thread keeps those that it was created with');
    const held = this.#held.get(thread.previous_message_id);
    if (!held) throw new Rejection('previous_message_id: no thread is held under it', 404, 'thread_not_found');
    if (held.continued) throw new Rejection('previous_message_id: it was continued', 400, 'thread_already_continued');
    const changed = FIXED_FIELDS.find((field) => !sameJson(body[field], held.body[field]));
    if (changed) throw new Rejection(`${changed}: differs from the thread's`, 400, 'thread_fingerprint_mismatch');
    const { system, tools } = held.body;
    return { ...fields, system, tools, messages: [...held.body.messages, ...messages] };
  }

  /** A response is held however it ends, as the real server may hold it, so a client that wrongly goes on shows it. */
  hold({ thread }: JsonObject, whole: JsonObject, events: readonly JsonObject[]): void {
    if (!isJsonObject(thread)) return;
    const previous = this.#held.get(thread.previous_message_id);
    if (previous) previous.continued = true;
    const messages = [...(whole.messages as JsonObject[]).map(unmarked), replyIn(events)];
    const { id } = (events[0] as JsonObject).message as JsonObject;
    this.#held.set(id, { body: { ...whole, messages }, continued: false });
  }
}

/** A message's cache markers count only in the request that sent it. */
function unmarked(marked: JsonObject): JsonObject {
  const { cache_control: _, ...part } = marked;
  return Array.isArray(part.content) ? { ...part, content: (part.content as JsonObject[]).map(unmarked) } : part;
}

function replyIn(events: readonly JsonObject[]): JsonObject {
  const blocks: JsonObject[] = [];
  for (const event of events) {
    if (event.type === 'content_block_start') blocks.push({ ...(event.content_block as JsonObject) });
    if (event.type !== 'content_block_delta') continue;
    const block = blocks[event.index as number] as Record<string, string>;
    const { type: _, ...parts } = event.delta as Record<string, string>;
    for (const [field, part] of Object.entries(parts)) block[field] = (block[field] ?? '') + part;
  }
  const content = blocks.map(({ partial_json: text, ...block }) => {
    if (!text) return block;
    const input = parseJson(text as string);
    return { ...block, input: isJsonObject(input) ? input : { unparsed: text } };
  });
  return { role: 'assistant', content };
}
