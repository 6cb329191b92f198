import { dropOldest, summarize } from 'turnwright';
import { withXmlTools } from 'turnwright/xml';
import { z } from 'zod';
import { call, channels, IN_GENERAL, tools } from '../testing/agents.ts';

const TOO_LONG = { status: 400, body: { error: { message: 'prompt is too long' } } };
const search = { native: { type: 'server_tool_use', id: 'srvtoolu_1', name: 'web_search', input: { query: 'east' } } };
const found = { native: { type: 'web_search_tool_result', tool_use_id: 'srvtoolu_1', content: [] } };

/** Turns that go well, for the explorer to disturb. `faults` narrows the quick search to those that bear on one. */
export const scenarios = {
  'two calls, with thinking and words in a channel': {
    agent: { tools, speech: { channels } },
    async scenario(stepper) {
      await stepper.send('Go.', IN_GENERAL);
      await stepper.respond({ blocks: [{ thinking: 'Which way?' }, 'Going.', call('move'), call('look')] });
      await stepper.settle('look');
      await stepper.settle('move');
      await stepper.respond({ blocks: ['There.'] });
    },
  },
  'an approval, a denial and a marked call': {
    faults: ['stop', 'crash'],
    agent: { tools },
    async scenario(stepper) {
      await stepper.send('Pay.');
      await stepper.respond({ blocks: ['Paying.', call('pay'), call('pay'), { call: 'move', arguments: '[3]' }] });
      await stepper.approve('pay');
      await stepper.deny('pay', 'Once is enough.');
      await stepper.settle('pay');
      await stepper.respond({ blocks: ['Paid.'] });
    },
  },
  'a script that skips': {
    faults: ['crash', 'lateResult'],
    agent: { tools, speech: { channels } },
    async scenario(stepper) {
      await stepper.send('Quietly.', IN_GENERAL);
      await stepper.respond({ blocks: ['A secret.', call('script', { calls: ['pay', 'skip_reply'] })] });
      await stepper.settle('script');
      await stepper.approve('pay');
      await stepper.settle('pay');
      await stepper.settle('skip_reply');
    },
  },
  'envelopes, a send and auto-continue': {
    faults: ['stop', 'cutOff'],
    agent: { tools, speech: { channels, routing: 'hybrid', thinkText: 'private', autoContinue: 1 } },
    async scenario(stepper) {
      await stepper.send('Speak.', IN_GENERAL);
      await stepper.respond({ blocks: ['Musing.', call('think', { thought: 'Hm.' })] });
      await stepper.settle('think');
      await stepper.respond({ blocks: ['One.\n>>>skip_reply\nA secret.\n>>>#general\nTwo.'] });
      await stepper.respond({ blocks: ['Telling.', call('tell')] });
      await stepper.settle('tell');
    },
  },
  'a retry, a fallback and a cut-off': {
    faults: ['stop', 'crash'],
    agent: { tools, retry: { retries: 1 }, fallbacks: [{ id: 'spare' }] },
    async scenario(stepper) {
      await stepper.send('Try.');
      await stepper.respond({ blocks: ['First try.', call('move')], error: 'overloaded_error' });
      await stepper.advance();
      await stepper.respond({ status: 529 });
      await stepper.respond({ blocks: ['Third try.', call('move')], stop: 'max_tokens' });
    },
  },
  'a large result that the guard withholds': {
    faults: ['crash', 'failedWrite'],
    agent: { tools, resultGuard: true, limits: { inlineCap: 40 } },
    async scenario(stepper) {
      await stepper.send('Look.');
      await stepper.respond({ blocks: [{ thinking: 'Look first.' }, call('look')] });
      await stepper.settle('look', { result: 'far '.repeat(20) });
      await stepper.respond({ blocks: [call('move')], stop: 'refusal' });
      await stepper.respond({ blocks: [{ thinking: 'Never mind.' }, 'Fine.'] });
    },
  },
  'a context that is summarised': {
    faults: ['stop', 'crash'],
    agent: { tools, context: { strategy: summarize() } },
    async scenario(stepper) {
      await stepper.send('Walk.');
      await stepper.respond({ blocks: [{ thinking: 'On foot.' }, call('move', {}, { id: 'same' })] });
      await stepper.settle('move');
      await stepper.respond({ blocks: [call('move')] });
      await stepper.settle('move');
      await stepper.respond(TOO_LONG);
      await stepper.respond({ blocks: ['It walked.'] });
      await stepper.respond({ blocks: [{ thinking: 'Once more.' }, call('dock', {}, { id: 'same' })] });
      await stepper.settle('dock');
    },
  },
  'a context over its budget': {
    faults: ['crash', 'failedWrite'],
    agent: { tools, context: { strategy: dropOldest(), budget: 20 } },
    async scenario(stepper) {
      await stepper.send('Walk.');
      await stepper.respond({ blocks: [{ thinking: 'On foot.' }, call('move')] });
      await stepper.settle('move');
      await stepper.respond({ blocks: [{ thinking: 'Done now.' }, 'Walked.'] });
    },
  },
  "a pause for the provider's own tool": {
    faults: ['cutOff', 'stop'],
    agent: { tools },
    async scenario(stepper) {
      await stepper.send('Search.');
      await stepper.respond({ blocks: [{ thinking: 'Search it.' }, search], stop: 'pause_turn' });
      await stepper.respond({ blocks: [found, { thinking: 'Got it.' }, 'Found.'] });
    },
  },
  'calls written as XML': {
    faults: ['cutOff', 'lateResult'],
    agent: { tools, speech: { channels } },
    wrapModel: withXmlTools,
    async scenario(stepper) {
      const invoke = (name) => `<function_calls>\n<invoke name="${name}">\n</invoke>\n</function_calls>`;
      await stepper.send('Go.', IN_GENERAL);
      await stepper.respond({ blocks: [`Going.\n${invoke('move')}`] });
      await stepper.settle('move');
      await stepper.respond({ blocks: [`A secret.\n${invoke('skip_reply')}`] });
      await stepper.settle('skip_reply');
    },
  },
  'an answer that must be corrected': {
    faults: ['crash', 'cutOff'],
    agent: { tools },
    async scenario(stepper) {
      await stepper.send('Count.', { output: z.toJSONSchema(z.object({ count: z.number() })) });
      await stepper.respond({ blocks: ['Three.'] });
      await stepper.respond({ blocks: ['{"count":3}'] });
    },
  },
};
