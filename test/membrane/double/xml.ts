/** The double's XML prefill mode. Its parser is as trusting as the contract says: it reads the prompt too. */
import { CACHED, parsedOr, wireImage } from './wire.ts';

const CLOSER = '</function_calls>';
const ANY = '(?:antml:)?';
// Of prefixed tags, tokens leave out only these two closers.
const TAG =
  /(<\/?(?:function_calls|function_results|thinking|invoke|parameter)(?:\s[^<>]*)?>|<\/antml:(?:function_calls|invoke)>)/;
const BLOCK = new RegExp(`<${ANY}function_calls>(?:(?!<${ANY}function_calls>).)*?</${ANY}function_calls>`, 'gs');
const INVOKE = new RegExp(`<${ANY}invoke\\s+name=["']([^"']+)["']\\s*(?:/>|>(.*?)</${ANY}invoke>)`, 'gs');
const PARAMETER = new RegExp(`<${ANY}parameter\\s+name="([^"]+)">(.*?)</${ANY}parameter>`, 'gs');
const TYPES = { thinking: 'thinking', function_calls: 'tool_call', function_results: 'tool_result' };
const UNFINISHED = /<\/?[\w:]*$|<(?:antml:)?(?:invoke|parameter)\s[^<>]*$/;
const MOST_RESUMPTIONS = 24;

let callCount = 0;

/** Counts open tags, and yields the text between tags as tokens. The tags themselves are never yielded. */
class Display {
  depth = { thinking: 0, function_calls: 0, function_results: 0 };
  held = '';

  read(delta, stream?) {
    const text = this.held + delta;
    this.held = UNFINISHED.exec(text)?.[0] ?? '';
    for (const [index, part] of text
      .slice(0, text.length - this.held.length)
      .split(TAG)
      .entries()) {
      const element = Object.keys(TYPES).find((name) => part.endsWith(`${name}>`));
      if (index % 2 === 0) {
        if (part) stream?.tokens(part, TYPES[Object.keys(TYPES).find((name) => this.depth[name] > 0)] ?? 'text');
      } else if (element) {
        const closes = part[1] === '/';
        this.depth[element] = Math.max(0, this.depth[element] + (closes ? -1 : 1));
        stream?.block(closes ? 'block_complete' : 'block_start', 0, { type: TYPES[element] });
      }
    }
  }
}

export async function runXml(request, stream) {
  const { body, prefill } = promptOf(request);
  const display = new Display();
  display.read(prefill);
  const depthBefore = { ...display.depth };
  let written = '';
  const write = (text, shownTo?) => {
    written += text;
    display.read(text, shownTo);
  };
  for (let resumptions = 0; ;) {
    const messages = [...body.messages, { role: 'assistant', content: (prefill + written).trimEnd() }];
    const response = await stream.request(
      { ...body, messages },
      {
        start: ({ type }) => type === 'thinking' && write('<thinking>', stream),
        delta: (_, delta) => write(delta, stream),
        stop: ({ type }) => type === 'thinking' && write('</thinking>\n', stream),
      },
    );
    if (display.held && !response.stop_sequence) stream.tokens(display.held, 'text');
    display.held = '';
    if (response.stop_sequence === CLOSER) {
      write(CLOSER);
      const rawText = lastUnanswered(prefill + written) ?? '';
      // An opener inside a value is taken for the start of the block.
      const calls = callsIn(rawText.slice(Math.max(rawText.lastIndexOf('<function_calls>'), 0)));
      if (calls.length > 0) {
        const { results } = await stream.toolCalls(calls, { rawText, accumulated: written });
        write(resultsXml(results) + (request.config.thinking?.enabled ? '\n<thinking>' : ''));
        for (const result of results) stream.tokens(textOf(result.content), 'tool_result');
        continue;
      }
    }
    const inside = Object.keys(TYPES).some((name) => display.depth[name] > depthBefore[name]);
    if (response.stop_reason === 'stop_sequence' && inside) {
      write(response.stop_sequence, stream);
      if (++resumptions <= MOST_RESUMPTIONS) continue;
      response.stop_reason = 'round_limit';
    }
    // The adapter reads `rawAssistantText` alone, so the double doesn't parse it into blocks.
    return stream.complete(response, [], written);
  }
}

function lastUnanswered(text) {
  const answered = ({ index, 0: block }) =>
    text
      .slice(index + block.length)
      .trimStart()
      .startsWith('<function_results>');
  return [...text.matchAll(BLOCK)].findLast((match) => !answered(match))?.[0];
}

function callsIn(block) {
  return [...block.matchAll(INVOKE)].map(([, name, inside = '']) => ({
    id: `tool_${++callCount}`,
    name,
    input: Object.fromEntries([...inside.matchAll(PARAMETER)].map(([, key, value]) => [key, parsedOr(value, value)])),
  }));
}

function textOf(content) {
  return typeof content === 'string' ? content : content.map((block) => block.text ?? '[Image]').join('\n');
}

function resultsXml(results) {
  const lines = results.flatMap(({ toolName, content, isError }) => {
    const text = textOf(content);
    const shown = /<\/?(function_calls|function_results|result|error|stdout)>/.test(text)
      ? text.replaceAll('<', '&lt;')
      : text;
    if (isError) return ['<error>', shown, '</error>'];
    return ['<result>', `<tool_name>${toolName}</tool_name>`, '<stdout>', shown, '</stdout>', '</result>'];
  });
  return ['<function_results>', ...lines, '</function_results>'].join('\n');
}

function entryOf({ participant, content }) {
  const parts = content.flatMap((block, index) => {
    const continues = content[index - 1]?.type === block.type;
    if (block.type === 'text') return block.text;
    if (block.type === 'tool_use') return continues && content[index - 1].rawXml === block.rawXml ? [] : block.rawXml;
    if (block.type !== 'tool_result' || continues) return [];
    const end = content.findIndex(({ type }, at) => at > index && type !== 'tool_result');
    return resultsXml(content.slice(index, end < 0 ? undefined : end));
  });
  return `${participant}: ${parts.join('\n')}`;
}

function toolsXml(tools) {
  const described = tools.map(
    ({ name, description }) => `<tool name="${name}"><description>${description}</description></tool>`,
  );
  const sample = `<function_calls>\n<invoke name="tool_name">\n</invoke>\n${CLOSER}`;
  return ['<available_tools>', '<tools>', ...described, '</tools>', '</available_tools>', sample].join('\n');
}

function promptOf({ config, system, tools, messages, stopSequences = [], assistantParticipant }) {
  const turns: object[] = [{ role: 'user', content: '[Start]' }];
  let entries = [];
  const flush = (marker?) => {
    if (entries.length > 0)
      turns.push({ role: 'assistant', content: [{ type: 'text', text: entries.join('\n'), ...marker }] });
    entries = [];
  };
  for (const [index, message] of messages.entries()) {
    if (tools && index === Math.max(0, messages.length - 10)) entries.push(toolsXml(tools));
    const images = message.content.filter(({ type }) => type === 'image').map(wireImage);
    if (images.length === 0) entries.push(entryOf(message));
    else {
      flush();
      turns.push({ role: 'user', content: [{ type: 'text', text: entryOf(message) }, ...images] });
    }
    if (message.cacheBreakpoint) flush({ cache_control: CACHED });
  }
  const others = new Set<string>(
    messages.map(({ participant }) => participant).filter((name) => name !== assistantParticipant),
  );
  const stops = [
    ...[...others]
      .reverse()
      .slice(0, 10)
      .map((name) => `\n${name}:`),
    CLOSER,
    ...stopSequences,
  ];
  return {
    body: { model: config.model, max_tokens: config.maxTokens, system, messages: turns, stop_sequences: stops },
    prefill: [...entries, `${assistantParticipant}:${config.thinking?.enabled ? ' <thinking>' : ''}`].join('\n'),
  };
}
