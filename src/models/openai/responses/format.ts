import type { JsonObject } from '../../../messages/json.ts';
import type { WireFormat } from '../../http/session.ts';
import { listOrNothing } from '../../wire.ts';
import { type Destination, limitAmong } from '../destination.ts';
import { parametersOf } from '../parameters.ts';
import { InputWriter } from './request.ts';
import { OutputReader } from './response.ts';

/** The Responses API, with no state on the server: every request holds the whole history. */
export function responsesFormat(to: Destination): WireFormat {
  const { server, model, maxTokens, body } = to;
  // Models that don't reason have refused to be asked for their reasoning.
  const include = /^(ft:)?(chat)?gpt-[34]/.test(model) ? undefined : ['reasoning.encrypted_content'];
  const fields: JsonObject = { model, stream: true, store: false, include, max_output_tokens: maxTokens, ...body };
  if (Array.isArray(body?.include)) fields.include = [...new Set(listOrNothing(include, body.include))];
  return {
    list: 'input',
    hidesCuts: true,
    head: ({ system, tools, toolChoice: choice }) => ({
      ...fields,
      tool_choice: typeof choice === 'object' ? { type: 'function', ...choice } : (choice ?? body?.tool_choice),
      instructions: system?.trim() ? system : undefined,
      // Strict mode, the default, would make the model fill in every optional parameter.
      tools: listOrNothing(
        tools.map(({ name, description, inputSchema, providerFields }) => ({
          type: 'function',
          name,
          description,
          parameters: parametersOf(inputSchema),
          strict: false,
          ...providerFields?.openai,
        })),
      ),
    }),
    writer(requestBody) {
      const writer = new InputWriter(requestBody, to);
      return (message) => writer.write(message);
    },
    reader: (sink, { stopSequences }) =>
      new OutputReader(sink, server, limitAmong(fields.max_output_tokens), stopSequences),
  };
}
