import { toolResult } from 'turnwright';
import { expect, test } from 'vitest';
import { inState, isCommit, resultsOf, sent } from '../harness.ts';
import { hastyClock, logging, onDisk } from './setup.ts';

const PIXEL = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==';
const DUMP = { blocks: [{ call: 'dump', id: 'dump_1' }] };
const read = (offset, id = 'dump_1') => ({ blocks: [{ call: 'read_result', input: { id, offset } }] });
const dumping = (returned, scripts = [], options = {}) =>
  onDisk([DUMP, ...scripts], { tools: { dump: logging([], () => returned) }, ...options });
const small = { limits: { inlineCap: 10 } };
const contents = async ({ history }) => resultsOf(await history()).map(({ content }) => content);

test('a result of 24,000 characters is sent whole', async () => {
  const world = await dumping('x'.repeat(24_000));
  await world.turn();
  expect(await contents(world)).toEqual(['x'.repeat(24_000)]);
});

test('one more, and the model gets its start, its size and a way to read on; what is stored is what is sent', async () => {
  const world = await dumping(`${'x'.repeat(24_000)}y`);
  const { of } = await world.turn();
  const note =
    '[Characters up to 24000 of 24001 are shown. To read on, call read_result with {"id":"dump_1","offset":24000}.]';
  const content = `${'x'.repeat(24_000)}\n${note}`;
  expect(await contents(world)).toEqual([content]);
  expect(sent(await world.followUp(), 'tool_result')).toMatchObject([{ content }]);
  expect(of('tool:completed')[0].content).toHaveLength(24_001);
});

test('a model that follows the notes reads exactly the result, and no character is split', async () => {
  const whole = '123456789😀 "é"\n\0'.repeat(4);
  const followNote = ({ body }) => {
    const input = /\{"id".*\}/.exec(sent(body, 'tool_result').at(-1).content)?.[0];
    return { blocks: [input ? { call: 'read_result', arguments: input } : 'Read.'] };
  };
  const world = await dumping(whole, Array(10).fill(followNote), small);
  expect(await world.turn()).toMatchObject({ speech: 'Read.' });
  expect((await contents(world)).map((page) => page.replace(/\n\[Characters.*$/, '')).join('')).toBe(whole);
});

test('a page of nothing but blanks is still a valid result', async () => {
  const world = await dumping(`0123456789${' '.repeat(5)}`, [read(10)], small);
  await world.turn();
  expect((await contents(world))[1]).toMatch(/\S/);
  await world.followUp();
});

test('the rest can be read in another process, but not from another conversation', async () => {
  const world = await dumping('0123456789abc', [{}, read(10), {}, read(10)], small);
  await world.turn();
  await world.recover('send');
  expect((await contents(world))[1]).toBe('abc');
  const { of } = await world.recover('send', { conversation: 'other' });
  expect(of('tool:failed')).toMatchObject([{ error: 'No result was saved under "dump_1".' }]);
});

test('reading past the end says where the end is', async () => {
  const world = await dumping('0123456789abc', [read(99)], small);
  await world.turn();
  expect((await contents(world))[1]).toBe('The result ends at 13 characters.');
});

test('read_result works though allowedTools does not name it', async () => {
  const world = await dumping('0123456789abc', [read(10)], { ...small, allowedTools: ['dump'] });
  await world.turn();
  expect((await contents(world))[1]).toBe('abc');
});

test('with no cap nothing is cut, and read_result is not offered', async () => {
  const world = await dumping('x'.repeat(50_000), [], { limits: { inlineCap: Infinity } });
  await world.turn();
  expect(await contents(world)).toEqual(['x'.repeat(50_000)]);
  expect((await world.followUp()).tools.map(({ name }) => name)).toEqual(['move', 'dump']);
});

test('a capped result keeps its images and its error flag', async () => {
  const image = { type: 'image', mediaType: 'image/png', data: PIXEL };
  const blocks = [{ type: 'text', text: '0123456789abc' }, image];
  const world = await dumping(toolResult(blocks, { isError: true }), [], small);
  await world.turn();
  expect(resultsOf(await world.history())).toMatchObject([
    { isError: true, content: [{ text: expect.stringMatching(/^0123456789\n\[Characters/) }, image] },
  ]);
  await world.followUp();
});

test('a refusal is never capped', async () => {
  const world = await onDisk([{ blocks: [{ call: 'move', arguments: '{"st' }], stop: 'max_tokens' }], small);
  await world.turn();
  expect(await contents(world)).toEqual([expect.stringMatching(/fewer calls at once\.$/)]);
});

test('the spill is written in boundary.ready, before the commit', async () => {
  const { send, intercept } = await dumping('0123456789abc', [], small);
  const turn = send();
  const spilledIn = [];
  intercept((write, proceed) => (write.attachments && spilledIn.push(turn.states.at(-1)), proceed()));
  await turn.result;
  expect(spilledIn).toEqual(['boundary.ready']);
});

test('if the spill fails the note says so, and the turn goes on', async () => {
  const world = await dumping('0123456789abc', [], { ...small, clock: hastyClock });
  world.intercept((write, proceed) => (write.attachments ? Promise.reject(new Error('too large')) : proceed()));
  expect(await world.turn()).toMatchObject({ status: 'completed' });
  expect(await contents(world)).toEqual([
    "0123456789\n[Characters up to 10 of 13 are shown. Saving the rest failed, so it can't be read.]",
  ]);
  expect(world.logged).toEqual([expect.stringContaining('too large')]);
});

test('a stop during the spill wins over the commit', async () => {
  const world = await dumping('0123456789abc', [], small);
  const turn = world.send();
  inState(turn, 'boundary.ready', () =>
    world.intercept((write, proceed) => (write.attachments && turn.stop(), proceed())),
  );
  expect(await turn.result).toMatchObject({ status: 'stopped', rounds: 0 });
  expect(await contents(world)).toEqual([]);
});

test.each([
  ['spill', ({ attachments }) => attachments !== undefined],
  ['commit', isCommit],
])('a crash before the %s loses none of the result', async (_write, matches) => {
  const world = await dumping('0123456789abc', [read(10)], small);
  world.send();
  await world.crashAt('before', matches);
  await world.recover('resume');
  expect(await contents(world)).toEqual([expect.stringMatching(/^0123456789\n/), 'abc']);
});

test('a turn that reads page after page fetches the result from the store once', async () => {
  const world = await dumping('0123456789'.repeat(4), [read(0, 'absent'), read(10), read(20), read(30)], small);
  const fetched = [];
  const attachment = (name, key) => (fetched.push(key), world.store.attachment(name, key));
  await world.another({ store: { ...world.store, attachment } }).send('Go.').result;
  expect((await contents(world)).at(-1)).toBe('0123456789');
  expect(fetched).toEqual(['result:absent', 'result:dump_1']);
});
