import { type Block, innerBlocks, isServerCall, isThinking, type MessagesRequest } from './anthropic-request.ts';
import { asRead, checkSignatures, prefixesOf } from './anthropic-signatures.ts';
import { demand, demandChosen } from './dialect.ts';

/** What the stand-in remembers of its own responses. */
export interface Played {
  /** The `exchangeOf` each request that it answered with a pause. */
  pauses: Set<unknown>;
  /** By a server call's id: the `toolsOf` the request behind it, and the container that it runs in. */
  serverCalls: Map<unknown, { tools: string; container: string | undefined }>;
}

/** Neighbouring messages of one role, which the API reads as one. */
interface Turn {
  role: 'user' | 'assistant';
  at: string;
  blocks: Block[];
}

/** Checks how the parts of a request fit together. */
export function checkRules(request: MessagesRequest, played: Played): void {
  const turns = turnsOf(request);
  const names = request.tools.flatMap(({ name }) => name ?? []);
  demand(new Set(names).size === names.length, 'tools: tool names must be unique');
  checkMessages(request);
  checkCalls(turns);
  checkServerCalls(turns, request, played);
  checkMarkers(request);
  checkSettings(request);
  checkPrefill(turns.at(-1), request, played);
  checkSignatures(request);
}

/** Identifies a request up to its last user message, which a resumed pause shares with the request that paused. */
export function exchangeOf(request: MessagesRequest): unknown {
  return prefixesOf(request)[request.messages.findLastIndex(({ role }) => role === 'user') + 1];
}

export function toolsOf(request: MessagesRequest): string {
  return JSON.stringify(request.tools.map(asRead));
}

function turnsOf({ messages }: MessagesRequest): Turn[] {
  const turns: Turn[] = [];
  for (const [index, { role, content }] of messages.entries()) {
    const last = turns.at(-1);
    if (last?.role === role) last.blocks.push(...content);
    else turns.push({ role, at: `messages.${index}`, blocks: [...content] });
  }
  return turns;
}

function isMedia({ type }: Block): boolean {
  return type === 'image' || type === 'document';
}

function checkMessages({ messages }: MessagesRequest): void {
  for (const [index, { role, content }] of messages.entries()) {
    const at = `messages.${index}`;
    const last = content.at(-1);
    demand(last || (role === 'assistant' && index === messages.length - 1), `${at}: content must not be empty`);
    demand(!last || !isThinking(last), `${at}: the final block of a message cannot be thinking`);
    const handover = content.findLastIndex(({ type }) => type === 'fallback');
    for (const [position, block] of content.entries()) {
      const modelsOwn = isThinking(block) || block.type === 'tool_use';
      const misplaced = role === 'user' ? modelsOwn : block.type === 'tool_result' || isMedia(block);
      demand(!misplaced, `${at}: a ${block.type} block cannot be in a message from the ${role}`);
      demand(!modelsOwn || position > handover, `${at}: a ${block.type} block cannot precede a fallback block`);
    }
  }
}

function checkCalls(turns: Turn[]): void {
  const used = new Set<unknown>();
  const unanswered = new Set<unknown>();
  const demandAnswers = (at: string): void =>
    demand(!unanswered.size, `${at}: tool_use ${[...unanswered].join(', ')} needs a tool_result immediately after`);
  for (const { role, at, blocks } of turns) {
    for (const block of blocks) {
      if (block.type === 'tool_use') {
        demand(!used.has(block.id), `${at}: tool_use ids must be unique`);
        used.add(block.id);
        unanswered.add(block.id);
      } else if (block.type === 'tool_result') {
        demand(unanswered.delete(block.tool_use_id), `${at}: a tool_result answers no open call of the message before`);
        demand(!block.is_error || (block.content as string | Block[])?.length, `${at}: an error result is empty`);
        demand(
          !block.is_error || !innerBlocks(block).some(isMedia),
          `${at}: all content must be text if is_error is true`,
        );
      } else if (role === 'user') demandAnswers(at);
    }
    if (role === 'user') demandAnswers(at);
  }
  demandAnswers('messages');
}

function checkServerCalls(turns: Turn[], request: MessagesRequest, played: Played): void {
  const pending = new Set<unknown>();
  for (const { role, at, blocks } of turns) {
    for (const block of blocks) {
      if (isServerCall(block)) pending.add(block.id);
      else if (block.type.endsWith('_tool_result')) {
        demand(pending.delete(block.tool_use_id), `${at}: a ${block.type} answers no server call`);
      } else if (block.type === 'fallback' || (role === 'user' && block.type !== 'tool_result')) {
        demand(!pending.size, `${at}: a ${block.type} block cannot follow a server call that has no result`);
      }
    }
  }
  const tools = toolsOf(request);
  for (const id of pending) {
    const call = played.serverCalls.get(id);
    demand(!call || call.tools === tools, 'tools: cannot change while a server call has no result');
    demand(!call?.container || call.container === request.container, 'container: a pending server call needs its own');
  }
}

function checkMarkers(request: MessagesRequest): void {
  const blocks = request.messages.flatMap(({ content }) => content.flatMap((block) => [...innerBlocks(block), block]));
  const lifetimes = [...request.tools, ...request.system, ...blocks, request].flatMap(({ cache_control: marker }) =>
    marker ? [marker.ttl ?? '5m'] : [],
  );
  demand(lifetimes.length <= 4, `at most 4 blocks may carry cache_control, and ${lifetimes.length} do`);
  demand(!lifetimes.join().includes('5m,1h'), 'a 1h cache_control cannot follow a 5m one');
}

/** 4.6 for `claude-sonnet-4-6`. Any other kind of name gives `NaN`, for which every comparison is false. */
function versionOf(model: string): number {
  const [, major, minor = '0'] = /^claude-[a-z]+-(\d+)(?:-(\d)\b)?/.exec(model) ?? [];
  return Number(`${major}.${minor}`);
}

function checkSettings({ model, thinking, tools, max_tokens: limit, tool_choice: choice }: MessagesRequest): void {
  const version = versionOf(model);
  const unsupported = thinking?.type === 'enabled' ? version >= 4.7 : thinking?.type === 'adaptive' && version <= 4.5;
  demand(!unsupported, `thinking.type: ${model} does not support ${thinking?.type}`);
  if (thinking?.type === 'enabled') {
    demand((thinking.budget_tokens ?? limit) < limit, 'thinking.budget_tokens: must be less than max_tokens');
  }
  const forced = choice?.type === 'any' || choice?.type === 'tool';
  demand(!(forced && version > 5 && !model.includes('haiku')), `tool_choice: ${model} cannot be forced to use a tool`);
  demand(!(forced && thinking?.type === 'enabled'), 'tool_choice: thinking may not be enabled when it forces tool use');
  if (forced) demandChosen(choice.type === 'tool' ? String(choice.name) : undefined, tools);
}

function checkPrefill(last: Turn | undefined, request: MessagesRequest, played: Played): void {
  if (last?.role !== 'assistant') return;
  const resumes = last.blocks.some((block) => isServerCall(block) || block.type === 'compaction');
  if (resumes || played.pauses.has(exchangeOf(request))) return;
  demand(
    versionOf(request.model) <= 4.5 && request.thinking?.type !== 'enabled',
    'this model does not support assistant prefill: the conversation must end with a user message',
  );
  const text = last.blocks.at(-1)?.text;
  demand(typeof text !== 'string' || text === text.trimEnd(), 'final assistant content cannot end with whitespace');
}
