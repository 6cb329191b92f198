import type { JsonObject } from '../../messages/json.ts';

/**
 * What this adapter keeps in a block's `extra`. Many servers speak this one format, and each rejects the fields
 * of the others, so a block says which server it came from.
 */
export interface Origin extends JsonObject {
  server: string;
  /** Where thinking came: in the delta field of this name, or between `<think>` tags in the content. */
  form?: 'reasoning_content' | 'reasoning' | 'tags';
  /** Fields that only the model that wrote them can read, such as `reasoning_details`. */
  opaque?: JsonObject;
}
