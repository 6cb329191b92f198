import type { JsonObject } from '../../../messages/json.ts';
import type { WireFormat } from '../../http/session.ts';
import { listOrNothing } from '../../wire.ts';
import { type Destination, limitAmong } from '../destination.ts';
import type { Origin } from '../origin.ts';
import { parametersOf } from '../parameters.ts';
import { ChatWriter } from './request.ts';
import { CompletionReader } from './response.ts';

/** Chat Completions. */
export function chatFormat(to: Destination): WireFormat {
  const { server, service, model, maxTokens, body } = to;
  // OpenAI's reasoning models reject the older name, and many other servers ignore the newer one.
  const limitField = service || /^(gpt-[5-9]|o\d)/.test(model) ? 'max_completion_tokens' : 'max_tokens';
  const rejectsStop = service === 'azure' || /\b(gpt-[5-9]|o\d|grok-[3-9])/.test(model);
  const fields: JsonObject = {
    model,
    stream: true,
    stream_options: { include_usage: true },
    [limitField]: maxTokens,
    ...body,
  };
  const limit = limitAmong(fields.max_completion_tokens, fields.max_tokens);
  return {
    head: ({ tools, toolChoice: choice, stopSequences }) => ({
      ...fields,
      tool_choice: typeof choice === 'object' ? { type: 'function', function: choice } : (choice ?? body?.tool_choice),
      stop: listOrNothing(body?.stop, rejectsStop ? [] : stopSequences),
      tools: listOrNothing(
        tools.map(({ name, description, inputSchema, providerFields }) => ({
          type: 'function',
          function: { name, description, parameters: parametersOf(inputSchema), ...providerFields?.openai },
        })),
      ),
    }),
    writer(requestBody, { system }) {
      const writer = new ChatWriter(requestBody, to, system);
      return (message) => writer.write(message);
    },
    tagOrigin: (tag): Origin => ({ server, form: 'tags', tag }),
    reader: (sink, { stopSequences }) =>
      new CompletionReader(sink, server, limit, rejectsStop ? stopSequences : undefined),
  };
}
