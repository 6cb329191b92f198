/** What the provider won't take, beyond the stand-in's rules, in words that no adapter recognises. */
import { z } from 'zod';
import { textOf } from '../../messages/blocks.ts';
import { mediaOf } from '../../messages/media.ts';
import type { Message } from '../../messages/messages.ts';
import type { ScriptedRequest } from '../scripted-wire.ts';
import type { ScriptedResponse } from '../stand-in/script.ts';

/** Which requests are rejected. With neither field, all are. */
export interface Objection {
  /** The whole text of a message, a response or a result, an image's data, or the name of a tool on offer. */
  holding?: string;
  /** A size in bytes. */
  over?: number;
}

export const objectionOptions = z.strictObject({ holding: z.string().optional(), over: z.int().positive().optional() });

export const REJECTION: ScriptedResponse = { status: 400, body: 'That will not do.' };

export function isBlanket({ holding, over }: Objection): boolean {
  return holding === undefined && over === undefined;
}

export function objectsTo(objection: Objection, request: ScriptedRequest): boolean {
  const { holding, over = Infinity } = objection;
  return isBlanket(objection) || bytesOf(request) > over || thingsIn(request).some((thing) => thing === holding);
}

export function bytesOf({ body }: ScriptedRequest): number {
  return Buffer.byteLength(JSON.stringify(body));
}

/** All that came from outside the engine. */
export function thingsIn({ messages, tools }: ScriptedRequest): string[] {
  const images = messages.flatMap(mediaOf).map(({ data }) => data);
  return [...messages.flatMap(textsOf), ...images, ...tools.map(({ name }) => name)];
}

function textsOf(message: Message): string[] {
  if (message.kind === 'notice') return [];
  if (message.kind === 'results')
    return message.content.flatMap(({ content, refused }) => (refused ? [] : textOf(content)));
  return message.content.flatMap((block) => (block.type === 'text' ? block.text : []));
}
