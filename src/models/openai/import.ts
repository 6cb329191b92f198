import { z } from 'zod';
import type { ResponseBlock, ToolCall } from '../../messages/blocks.ts';
import {
  convertEach,
  input,
  instructions,
  mediaAt,
  partsOf,
  response,
  responsePiece,
  result,
  results,
  text,
} from '../../messages/foreign.ts';
import { readArguments } from '../../messages/markers.ts';
import type { Message } from '../../messages/messages.ts';

/**
 * Chat Completions' `messages` or Responses' items, in the form that `agent.import` takes. Throws a `TypeError` with the
 * index of one that has no such form.
 */
export function fromOpenAIMessages(messages: readonly unknown[]): Message[] {
  return convertEach('fromOpenAIMessages', messages, item);
}

/** Arguments that are not one whole JSON object are marked, as a live call's are. */
function call(id: string, name: string, written: string): ToolCall {
  return {
    type: 'tool_use',
    id,
    name,
    ...readArguments({ type: 'tool_use', id, name, arguments: written, whole: true }, true),
  };
}

const item = z.lazy(() => {
  const words = z
    .object({ type: z.literal(['text', 'input_text', 'output_text']), text: z.string() })
    .transform((part) => text(part.text));
  const inline = z.string('expected the content itself, as a data: URL; no file id is fetched');
  const file = z.object({ file_data: inline, filename: z.string().nullish() });
  const said = partsOf(
    z.discriminatedUnion('type', [
      words,
      z
        .object({ type: z.literal('image_url'), image_url: z.object({ url: inline }) })
        .transform(({ image_url }, context) => mediaAt(context, image_url.url)),
      z
        .object({ type: z.literal('input_image'), image_url: inline })
        .transform(({ image_url }, context) => mediaAt(context, image_url)),
      z
        .object({ type: z.literal('file'), file })
        .transform(({ file }, context) => mediaAt(context, file.file_data, file.filename)),
      file
        .extend({ type: z.literal('input_file') })
        .transform(({ file_data, filename }, context) => mediaAt(context, file_data, filename)),
    ]),
  );
  const refusal = z.object({ type: z.literal('refusal'), refusal: z.string() }).transform((part) => text(part.refusal));
  const called = z.object({ name: z.string(), arguments: z.string() });
  const absent = (what: string): z.ZodType => z.null(`${what} has no form in a history`).optional();
  const thoughts = z.array(z.object({ text: z.string() })).nullish();

  const assistant = z
    .object({
      role: z.literal('assistant'),
      type: z.literal('message').optional(),
      content: partsOf(z.discriminatedUnion('type', [words, refusal])),
      refusal: z.string().nullish(),
      reasoning_content: z.string().nullish(),
      tool_calls: z.array(z.object({ id: z.string(), function: called })).nullish(),
      function_call: absent('a call with no id'),
      audio: absent('audio'),
    })
    .transform(({ type, content, refusal, reasoning_content, tool_calls }) => {
      const blocks: ResponseBlock[] = [
        { type: 'thinking', thinking: reasoning_content ?? '' },
        ...content,
        text(refusal ?? ''),
        ...(tool_calls ?? []).map(({ id, function: { name, arguments: written } }) => call(id, name, written)),
      ];
      return [type === 'message' ? responsePiece(blocks) : response(blocks)];
    });
  const message = z.discriminatedUnion('role', [
    z
      .object({ role: z.literal('user'), content: said, name: z.string().nullish() })
      .transform(({ content, name }) => [input(content, name ? { participant: name } : {})]),
    assistant,
    z
      .object({ role: z.literal('tool'), tool_call_id: z.string(), content: said })
      .transform(({ tool_call_id, content }) => [results([result(tool_call_id, content)])]),
    instructions('system', 'developer'),
  ]);

  return z.discriminatedUnion('type', [
    z.looseObject({ type: z.literal('message').optional() }).pipe(message),
    called
      .extend({ type: z.literal('function_call'), call_id: z.string() })
      .transform((each) => [responsePiece([call(each.call_id, each.name, each.arguments)])]),
    z
      .object({ type: z.literal('function_call_output'), call_id: z.string(), output: said })
      .transform(({ call_id, output }) => [results([result(call_id, output)])]),
    // Encrypted reasoning is good only for the account that it was made for, so only what can be read is kept.
    z
      .object({ type: z.literal('reasoning'), summary: thoughts, content: thoughts })
      .transform(({ summary, content }) => {
        const thinking = (content?.length ? content : (summary ?? [])).map((part) => part.text).join('\n\n');
        return [responsePiece([{ type: 'thinking', thinking }])];
      }),
  ]);
});
