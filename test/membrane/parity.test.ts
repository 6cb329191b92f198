import { describe, expect, it } from 'vitest';
import { standIn } from '../stand-in/start.ts';
import { block, head, invoke, PREFIX } from '../xml/script.ts';
import { membranes } from './factory.ts';

const MOVE = { call: 'move', input: { steps: 3 } };
const MOVING = block(invoke('move', { steps: 3 }));
const say = (...blocks) => ({ blocks });

/** Scripts, and what the stream yields for them: each run of tokens by type, and each other event that the adapter reads. */
const NATIVE = {
  'thinking, words and a call': [
    [say({ thinking: 'Hm.' }, 'Going.', MOVE), say('There.')],
    [
      'thinking: Hm.',
      'text: Going.',
      'usage 20',
      'calls move in thinking,text,tool_use',
      'text: There.',
      'usage 40',
      'end_turn: thinking,text,tool_use,tool_result,text',
    ],
  ],
  'a call cut at the limit': [
    [{ blocks: [{ call: 'move', arguments: '{"st' }], stop: 'max_tokens' }],
    ['usage 20', 'max_tokens: tool_use'],
  ],
  'an unknown stop reason': [[{ blocks: [MOVE], stop: 'something_new' }], ['usage 20', 'end_turn: tool_use']],
  'an overload after text': [
    [{ blocks: ['Lost'], error: 'overloaded_error' }],
    ['text: Lost', 'error server true 529'],
  ],
  'a bad request': [[{ status: 400 }], ['error invalid_request false 400']],
};

const XML = {
  'thinking, words and a call': [
    [say(`<thinking>Hm.</thinking>Going.${MOVING}`), say('There.')],
    [
      'thinking: Hm.',
      'text: Going.',
      'tool_call: 3',
      'usage 20',
      'calls move',
      'tool_result: moved',
      'text: There.',
      'usage 40',
      'end_turn: There.',
    ],
  ],
  "the provider's own thinking": [
    [say({ thinking: 'Hm.' }, 'Hi.')],
    ['thinking: Hm.', 'text: Hi.', 'usage 20', 'end_turn: <thinking>Hm.</thinking>\nHi.'],
  ],
  'a cut block': [
    [{ blocks: [`<function_calls>${head('move')}a`], stop: 'max_tokens' }],
    ['tool_call: a', 'usage 20', `max_tokens: <function_calls>${head('move')}a`],
  ],
  'a cut opener': [
    [{ blocks: ['Hi <function_ca'], stop: 'max_tokens' }],
    ['text: Hi', 'usage 20', 'text: <function_ca', 'max_tokens: Hi <function_ca'],
  ],
  'a prefixed closer': [
    [say(block(invoke('move'), PREFIX))],
    [`text: <${PREFIX}function_calls>`, 'usage 20', `end_turn: ${block(invoke('move'), PREFIX)}`],
  ],
  'a block with no call': [[say(block('a'))], ['tool_call: a', 'usage 20', `stop_sequence: ${block('a')}`]],
  'a stray closer': [
    [say('No.</function_calls>'), say('Oh.')],
    ['text: No.', 'usage 20', 'calls tool_name', 'tool_result: moved', 'text: Oh.', 'usage 40', 'end_turn: Oh.'],
  ],
  "a participant's name inside a block": [
    [say('<thinking>a\nUser:'), say('b</thinking>')],
    ['thinking: a', 'usage 20', 'thinking: User:b', 'usage 40', 'end_turn: <thinking>a\nUser:b</thinking>'],
  ],
};

async function eventsOf(membrane, toolMode) {
  const stream = membrane.streamYielding({
    toolMode,
    assistantParticipant: 'resident',
    config: { model: 'claude-haiku-4-5', maxTokens: 100 },
    tools: [{ name: 'move', description: 'Move.', inputSchema: { type: 'object' } }],
    messages: [{ participant: 'User', content: [{ type: 'text', text: 'Go.' }] }],
  });
  const types = (blocks) => blocks.map(({ type }) => type).join();
  const seen = [];
  for await (const { type, content, meta, usage, calls, context, response, error } of stream) {
    if (type === 'tokens' && content.trim()) {
      if (!seen.at(-1)?.startsWith(`${meta.type}: `)) seen.push(`${meta.type}: `);
      seen.push(seen.pop() + content.trim());
    }
    if (type === 'usage') seen.push(`usage ${usage.outputTokens}`);
    if (type === 'error') seen.push(`error ${error.type} ${error.retryable} ${error.httpStatus}`);
    if (type === 'tool-calls') {
      seen.push(`calls ${calls[0].name}${context.roundContent ? ` in ${types(context.roundContent)}` : ''}`);
      stream.provideToolResults([{ toolUseId: calls[0].id, content: 'moved' }]);
    }
    if (type === 'complete') {
      const held =
        toolMode === 'xml' ? response.rawAssistantText.split('</function_results>').at(-1) : types(response.content);
      seen.push(`${response.stopReason}: ${held}`);
    }
  }
  return seen;
}

// With the real package installed, these hold the double to it.
describe.each(membranes)('the stream of $name', ({ create }) => {
  describe.each([
    ['native', NATIVE],
    ['xml', XML],
  ])('in %s mode', (toolMode, cases) => {
    it.each(Object.entries(cases))('yields what the adapter relies on for %s', async (_, [scripts, expected]) => {
      const api = await standIn(...scripts);
      expect(await eventsOf(create(api.url, toolMode), toolMode)).toEqual(expected);
    });
  });
});
