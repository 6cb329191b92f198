/** Checks a history that comes from elsewhere, once, so that nothing in it can fail a later request. */
import { z } from 'zod';
import { callsOf } from './blocks.ts';
import type { Content, ResponseBlock, ToolCall, ToolResult } from './blocks.ts';
import { readMedia } from './files.ts';
import { copyJson, wellFormed } from './json.ts';
import type { Message } from './messages.ts';
import { isSignedThinking } from './replay.ts';
import { isLegalId, isTooDeep } from './response.ts';
import type { CallIds } from './response.ts';
import { NO_OUTPUT, unansweredText } from './texts/results.ts';

const schema = z.lazy(() => {
  const record = z.record(z.string(), z.unknown());
  const extra = record.optional();
  const text = z.object({ type: z.literal('text'), text: z.string(), extra });
  const media = z.looseObject({ type: z.enum(['image', 'file']), data: z.string() }).transform((block, context) => {
    const read = readMedia(block);
    if (typeof read === 'string') context.addIssue({ code: 'custom', message: `it can't be sent: ${read}` });
    return read as Content;
  });
  const content = z
    .array(z.discriminatedUnion('type', [text, media]))
    .transform((blocks) => blocks.filter((block) => block.type !== 'text' || block.text.trim()));
  const said = content.refine((blocks) => blocks.length > 0, 'the message is empty');
  const flag = z
    .boolean()
    .optional()
    .transform((set) => set || undefined);
  const responseBlock = z
    .discriminatedUnion('type', [
      text,
      z.object({ type: z.literal('thinking'), thinking: z.string(), signature: z.string().optional(), extra }),
      z.object({ type: z.literal('redacted_thinking'), data: z.string(), extra }),
      z.object({
        type: z.literal('tool_use'),
        id: z.string(),
        name: z.string().max(200),
        input: record,
        unparseableInput: z.string().optional(),
        inexact: z.array(z.string()).optional(),
        extra,
      }),
      z.object({
        type: z.literal('provider'),
        block: record,
        opens: z.string().optional(),
        closes: z.string().optional(),
      }),
    ])
    .refine((block) => !isTooDeep(block), 'it is nested too deeply');
  const result = z.object({
    type: z.literal('tool_result'),
    toolUseId: z.string(),
    toolName: z.string().default(''),
    content: z
      .union([z.string().transform((given) => (given.trim() ? given : [])), content])
      .transform((given) => (given.length > 0 ? given : NO_OUTPUT)),
    isError: flag,
    refused: flag,
  });
  const user = z.literal('user').default('user');
  const shownCall = z.looseObject({ callId: z.string(), name: z.string(), input: record, status: z.string() });
  return z.discriminatedUnion('kind', [
    z.object({
      role: user,
      kind: z.literal('input'),
      content: said,
      participant: z.string().optional(),
      channel: z.string().optional(),
      id: z.string().optional(),
    }),
    z.object({
      role: user,
      kind: z.literal('notice'),
      content: z.array(text.refine((block) => block.text.trim(), 'it is empty')).min(1),
      callIds: z.array(z.string()).optional(),
      shown: z.object({ text: z.string(), calls: z.array(shownCall) }).optional(),
    }),
    z.object({ role: user, kind: z.literal('results'), content: z.array(result) }),
    z.object({
      role: z.literal('assistant').default('assistant'),
      kind: z.literal('response'),
      content: z.array(responseBlock),
      provider: z.string().default('imported'),
      model: z.string().default('unknown'),
      prefix: z.string().optional(),
      tokens: z.number().optional(),
      published: z.union([z.literal(true), z.string()]).optional(),
      privateCalls: z.array(z.string()).optional(),
    }),
  ]);
});

function refusal(index: number, path: PropertyKey[], problem: string): TypeError {
  return new TypeError(`agent.import: ${['messages', index, ...path].map(String).join('.')}: ${problem}`);
}

/** Throws a `TypeError` that gives the index of the first message that is wrong. Each call comes out with a result. */
export function readHistory(given: unknown): Message[] {
  if (!Array.isArray(given)) throw new TypeError('agent.import: messages: expected an array of messages');
  const history: Message[] = [];
  let open: { calls: ToolCall[]; results: (ToolResult | undefined)[] } | undefined;
  const closeRound = (): void => {
    const content = open?.calls.map(({ id, name }, at): ToolResult => {
      const result = open?.results[at] ?? { content: unansweredText(name), isError: true };
      return { ...result, type: 'tool_result', toolUseId: id, toolName: name };
    });
    if (content?.length) history.push({ role: 'user', kind: 'results', content });
    open = undefined;
  };
  for (const [index, each] of given.entries()) {
    const parsed = schema.safeParse(each);
    const [issue] = parsed.error?.issues ?? [];
    if (issue) throw refusal(index, issue.path, issue.message);
    const message = asJson(index, parsed.data as Message);
    if (message.kind !== 'results') {
      closeRound();
      if (message.kind === 'response') open = { calls: callsOf(message.content), results: [] };
      if (message.content.length > 0) history.push(message);
      continue;
    }
    for (const [place, result] of message.content.entries()) {
      const { calls = [], results = [] } = open ?? {};
      const at = calls.findIndex(({ id }, other) => id === result.toolUseId && !results[other]);
      if (at < 0) throw refusal(index, ['content', place], 'it answers no open call of the response before it');
      results[at] = result;
    }
  }
  closeRound();
  return history;
}

function asJson(index: number, message: Message): Message {
  try {
    return wellFormed(copyJson(message));
  } catch {
    throw refusal(index, [], 'it holds a value that JSON cannot');
  }
}

/** Gives each call a legal id that no other has. `alone` is for a history that has nothing before it. */
export function withUniqueIds(history: readonly Message[], ids: CallIds, alone: boolean): Message[] {
  const used = new Set<string>();
  let renamed: string[] = [];
  let asItWas = alone;
  return history.map((message): Message => {
    if (message.kind === 'results')
      return {
        ...message,
        content: message.content.map((result, at) => ({ ...result, toolUseId: renamed[at] ?? '' })),
      };
    if (message.kind !== 'response') return message;
    const calls = callsOf(message.content);
    renamed = calls.map(({ id }) => {
      const unique = isLegalId(id) && !used.has(id) && !ids.isTaken(id) ? id : ids.fresh();
      used.add(unique);
      return unique;
    });
    const idOf = (call: ToolCall): string => renamed[calls.indexOf(call)] ?? call.id;
    const content = message.content.map((block): ResponseBlock =>
      block.type === 'tool_use' ? { ...block, id: idOf(block) } : block,
    );
    const response = { ...message, content };
    if (message.privateCalls)
      response.privateCalls = calls.filter(({ id }) => message.privateCalls?.includes(id)).map(idOf);
    // A signature, and a count of tokens, hold only for the very context that came before.
    if (!asItWas) delete response.tokens;
    if (content.some(isSignedThinking) && !(asItWas && response.prefix)) response.prefix = 'imported';
    asItWas &&= calls.every((call) => idOf(call) === call.id);
    return response;
  });
}
