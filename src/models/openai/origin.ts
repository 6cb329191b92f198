import type { JsonObject } from '../../messages/json.ts';

/**
 * What this adapter keeps in a block's `extra`. Many servers speak these formats, and each rejects the fields
 * of the others, so a block says which server it came from. Neither API reads the other's fields.
 */
export interface Origin extends JsonObject {
  server: string;
  /** Chat: where thinking came, in the delta field of this name or between tags in the content. */
  form?: 'reasoning_content' | 'reasoning' | 'tags';
  /** The name of those tags. Defaults to `think`. */
  tag?: string;
  /** Chat: fields that only the model that wrote them can read, such as `reasoning_details`. */
  opaque?: JsonObject;
  /** Responses: the output item, less what its block holds. */
  item?: JsonObject;
}

/** A block's origin, if it came from this server. */
export function originAt(server: string, extra: JsonObject | undefined): Origin | undefined {
  return extra?.server === server ? (extra as Origin) : undefined;
}
