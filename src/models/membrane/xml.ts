import { callsOf, type ToolResult } from '../../messages/blocks.ts';
import type { Message, ResponseMessage } from '../../messages/messages.ts';
import { readXmlResponse } from '../../messages/xml/read.ts';
import type { XmlEnding } from '../../messages/xml/scanner.ts';
import { CLOSER, escapeTags } from '../../messages/xml/tags.ts';
import {
  attribute,
  escapeContent,
  rebuiltBlock,
  withCallsWritten,
  type WrittenCalls,
} from '../../messages/xml/write.ts';
import type { ResponseEnd, ToolSpec } from '../model.ts';
import type { OpenerHabit } from '../reasoning-tags.ts';
import type { EndEvent, MembraneBlock, MembraneMessage, MembraneResult } from './contract.ts';
import { displaying } from './display.ts';
import { membraneContent, membraneResult, type ToolMode } from './mode.ts';
import { stopOf } from './outcome.ts';
import { participantOf, spokenContent } from './speakers.ts';

const RESULTS_CLOSER = '</function_results>';
const THINKING = '<thinking>';

/** membrane writes the prompt. What a response means is read from its own text, never from membrane's parse of it. */
export function xmlMode(agent: string, tools: readonly ToolSpec[], thinks: boolean, habit: OpenerHabit): ToolMode {
  /** How much of the stream's text its earlier responses account for. */
  let read = 0;
  let held = { text: '', ids: '' };

  function ownText(all: string): string {
    const start = read === 0 ? 0 : all.indexOf(RESULTS_CLOSER, read) + RESULTS_CLOSER.length;
    // What follows a name's colon, or results, starts with a separator that is no part of the words.
    const text = all.slice(Math.max(start, read)).trimStart();
    // membrane ends its prompt with the opener, so the first response's own text starts inside its thinking.
    const opener = thinks && read === 0 && !text.startsWith(THINKING) ? THINKING : '';
    read = all.length;
    return opener + text;
  }

  /** Where the first block of calls ends, if more follows it. That block stopped the model, so the rest is another response. */
  function endOfCalls(text: string, mayBeginInside: boolean): number | undefined {
    for (let at = text.indexOf(CLOSER); at >= 0; at = text.indexOf(CLOSER, at + 1)) {
      if (!text.slice(at + CLOSER.length).trim()) break;
      const { blocks } = readXmlResponse([{ type: 'text', text: text.slice(0, at) }], 'closer', tools, mayBeginInside);
      if (blocks.at(-1)?.type === 'tool_use') return at + CLOSER.length;
    }
    return undefined;
  }

  function end(event: EndEvent, mayBeginInside: boolean): ResponseEnd {
    const whole = ownText(streamedText(event));
    // If membrane finds no call in a block, it has the model go on as if there had been none.
    const overrun = endOfCalls(whole, mayBeginInside);
    const text = whole.slice(0, overrun);
    const endedByItself = event.type === 'complete' && overrun === undefined;
    const stop: ResponseEnd = endedByItself ? stopOf(event) : { stop: 'clean', providerStop: 'stop_sequence' };
    const atCloser = !endedByItself || stop.stopSequence === CLOSER;
    const ending: XmlEnding = stop.stop !== 'clean' ? 'cut' : atCloser ? 'closer' : 'clean';
    const written = ending === 'closer' && text.endsWith(CLOSER) ? text.slice(0, -CLOSER.length) : text;
    const { beganInside, ...response } = readXmlResponse(
      [{ type: 'text', text: written }],
      ending,
      tools,
      mayBeginInside,
    );
    habit.note(beganInside, ending !== 'cut');
    held = { text: '', ids: '' };
    if (event.type === 'tool-calls' && overrun === undefined) {
      const calls = response.blocks.filter((block) => block.type === 'tool_use');
      for (const [index, call] of calls.entries()) call.id = event.calls[index]?.id ?? '';
      held = { text, ids: event.calls.map(({ id }) => id).join() };
    }
    return { ...stop, ...response };
  }

  return {
    history: (messages) => transcript(messages, agent),
    reader(sink) {
      const { mayBeginInside } = habit;
      return displaying(sink, mayBeginInside, (event) => end(event, mayBeginInside));
    },
    holds(committed) {
      const ids = callsOf(committed.content).map(({ id }) => id);
      return held.ids === ids.join() && held.text.replace(/\s+/g, '') === asText(committed).replace(/\s+/g, '');
    },
    result: resultOf,
    injected: (messages) => (messages.length === 0 ? [] : undefined),
  };
}

/** The stream's text, up to where the model stopped writing. */
function streamedText(event: EndEvent): string {
  if (event.type === 'complete') return event.response.rawAssistantText;
  const { accumulated } = event.context;
  if (event.type === 'tool-calls') return accumulated;
  return accumulated.slice(0, accumulated.lastIndexOf(event.rawXml) + event.rawXml.length);
}

/** Results go in the agent's own message, as they do in a stream that continues. Apart, they would get a speaker. */
function transcript(messages: readonly Message[], agent: string): MembraneMessage[] {
  const entries: MembraneMessage[] = [];
  for (const message of messages) {
    const participant =
      message.role === 'assistant' || message.kind === 'results' ? agent : participantOf(message, agent);
    const content = contentOf(message, agent);
    const last = entries.at(-1);
    if (participant === agent && last?.participant === agent) last.content.push(...content);
    else if (content.length > 0) entries.push({ participant, content });
  }
  const last = entries.at(-1);
  if (last) last.cacheBreakpoint = true;
  return entries;
}

function contentOf(message: Message, agent: string): MembraneBlock[] {
  if (message.kind === 'results')
    return message.content.map((result) => ({ type: 'tool_result', ...resultOf(result) }));
  if (message.kind !== 'response') return membraneContent(escapeContent(spokenContent(message, agent)));
  return withCallsWritten(message.content).flatMap((part): MembraneBlock[] => {
    if (part.type === 'text') return membraneContent(escapeContent([{ type: 'text', text: part.text.trim() }]));
    if (part.type !== 'calls') return [];
    const rawXml = balanced(part);
    return part.calls.map(({ id, name, input }) => ({ type: 'tool_use', id, name, input, rawXml }));
  });
}

function resultOf({ toolName, content, ...result }: ToolResult): MembraneResult {
  const escaped = typeof content === 'string' ? escapeTags(content) : escapeContent(content);
  return membraneResult({ ...result, toolName: attribute(toolName), content: escaped });
}

/** membrane parses its own prompt, so a tag left open in a value would put the next answer inside it. */
function balanced({ calls, xml }: WrittenCalls): string {
  const inside = xml.slice(1, xml.lastIndexOf('<'));
  return escapeTags(inside) === inside ? xml : rebuiltBlock(calls);
}

/** A response as a new stream would be shown it, but with its thinking. */
function asText({ content }: ResponseMessage): string {
  const parts = withCallsWritten(content).map((part) => {
    if (part.type === 'calls') return balanced(part);
    if (part.type === 'thinking') return `<thinking>${escapeTags(part.thinking)}</thinking>`;
    return part.type === 'text' ? escapeTags(part.text) : '';
  });
  return parts.join('');
}
