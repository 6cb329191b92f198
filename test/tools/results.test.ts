import { Readable } from 'node:stream';
import { tool } from 'turnwright';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { setUp } from '../harness.ts';

async function calling(definition, input = {}) {
  const { agent } = await setUp([], { tools: { t: tool({ description: 'A tool.', ...definition }) } });
  return agent.callTool('t', input);
}

class Account {
  #balance = 1;
  get balance() {
    return this.#balance;
  }
}

test.each([
  ['it is an instance of Response', () => new Response('Gone', { status: 404 })],
  ['it is an instance of ReadableStream', () => new Blob(['a']).stream()],
  ['"file" is an instance of Blob', () => ({ file: new Blob(['a']) })],
  ['it is an instance of Readable', () => Readable.from(['a'])],
  ['"0" is an instance of Promise', () => [1, 2].map(() => Promise.reject(new Error('Nobody awaits this')))],
  ['it is an instance of Map Iterator', () => new Map([['a', 1]]).values()],
  ['it is an instance of ArrayBuffer', () => new ArrayBuffer(4)],
  ['it is an instance of Account', () => new Account()],
  ['it is an instance of Function', () => () => 'a'],
  [
    'it is an instance of AsyncGenerator',
    async function* () {
      yield 'a';
    },
  ],
])('a result is an error when %s', async (problem, run) => {
  expect(await calling({ run })).toEqual({ isError: true, refused: false, content: expect.stringContaining(problem) });
});

test.each([
  [{ mean: NaN, most: Infinity, match: /a/i }, '{"mean":"NaN","most":"Infinity","match":"/a/i"}'],
  [[{}, Object.create(null), new Date(0)], '[{},{},"1970-01-01T00:00:00.000Z"]'],
  [Object.assign(new Account(), { id: 1, save() {} }), '{"id":1}'],
  [{ next: 'page-2', url: new URL('a:b') }, '{"next":"page-2","url":"a:b"}'],
])('%o is shown as %s', async (value, content) => {
  expect(await calling({ run: () => value })).toEqual({ content, isError: false, refused: false });
});

test.each([Promise.resolve(1), new Set([1]), NaN])("a caller's %o isn't turned into something else", async (value) => {
  expect(await calling({ input: { type: 'object' }, run() {} }, { value })).toMatchObject({ refused: true });
});

test('nothing that needsApproval does to its input changes what runs', async () => {
  const input = z.object({ paths: z.array(z.string()), url: z.string().transform((url) => new URL(url)) });
  const needsApproval = ({ paths, url }) => (paths.pop(), (url.pathname = '/changed'), false);
  const { content } = await calling({ input, needsApproval, run: (it) => it }, { paths: ['a'], url: 'a://b/c' });
  expect(content).toBe('{"paths":["a"],"url":"a://b/c"}');
});

test('the person who approves an input that JSON cannot show sees what the model wrote', async () => {
  const input = z.object({ id: z.string().transform(() => new Account()) });
  const pay = tool({ description: 'Pay.', input, needsApproval: true, run() {} });
  const host = await setUp([{ blocks: [{ call: 'pay', input: { id: 'a' } }] }], { tools: { pay } });
  const turn = host.send();
  turn.on('approval', ({ callId }) => turn.approve(callId));
  await turn.result;
  expect(turn.of('approval')[0].input).toEqual({ id: 'a' });
});
