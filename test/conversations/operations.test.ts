import { dropOldest } from 'turnwright';
import { describe, expect, test } from 'vitest';
import { logging, withoutLine } from '../durability/setup.ts';
import { callsOf, kindsOf, resultsOf } from '../harness.ts';
import { instances, PAY, reaches, SLOW, STORES } from '../sharing/world.ts';
import { append, said } from '../stores/fixtures.ts';

const text = (words) => ({ type: 'text', text: words });
const response = (...content) => ({ kind: 'response', content });
const use = (id) => ({ type: 'tool_use', id, name: 'act', input: {} });
const results = (...ids) => ({
  kind: 'results',
  content: ids.map((toolUseId) => ({ type: 'tool_result', toolUseId, content: `of ${toolUseId}` })),
});
const says = (words) => ({ blocks: [{ thinking: 'Hm.' }, words] });
const ACT = { blocks: [{ thinking: 'Hm.' }, { call: 'act', id: 'act_1', input: { to: 'Paris' } }] };

describe.each(Object.entries(STORES))('on the %s store', (_name, newStore) => {
  /** Positions: 0 One, 1 a call, 2 its result, 3 Answer one, 4 Two, 5 Answer two. */
  async function chat(options = {}, result = 'booked') {
    const scripts = [ACT, says('Answer one.'), says('Answer two.')];
    const world = instances(newStore, scripts, { tools: { act: logging([], () => result) }, ...options });
    const agent = world.instance();
    await agent.send('One.').result;
    await agent.send('Two.').result;
    return { ...world, agent };
  }

  describe('import', () => {
    test('repairs ids and closes an unanswered call, and an agent that had the context sees it', async () => {
      const { agent, instance, goesOn } = await chat();
      await instance().import([
        said('Old.'),
        response(use('act_1'), use('no good!'), use('twice'), use('twice')),
        results('twice', 'no good!', 'act_1'),
        response({ type: 'thinking', thinking: 'Theirs.', signature: 'forged' }, text('Old answer.')),
      ]);
      const history = await agent.history();
      expect(new Set(callsOf(history).map(({ id }) => id)).size).toBe(5);
      expect(
        resultsOf(history)
          .map(({ content }) => content)
          .slice(1),
      ).toEqual(['of act_1', 'of no good!', 'of twice', expect.stringContaining('may have')]);
      expect(await goesOn(agent)).toContain('Old answer.');
    });

    test.each([
      ['a greeting', [response(text('Welcome.'))]],
      ['two answers in a row', [said('Hi.'), response(text('One.')), response(text('Two.'))]],
      ['a call and nothing else', [response(use('a'))]],
      ['blank text beside a call', [said('Hi.'), response(text(' '), use('a')), results('a')]],
      ['a blank answer', [said('Hi.'), response(text(''))]],
      ['thinking alone', [said('Hi.'), response({ type: 'thinking', thinking: 'Hm.' })]],
      ['nothing', []],
    ])('of %s leaves a history that the provider takes', async (_what, messages) => {
      const { instance, goesOn, model } = instances(newStore);
      await instance().import(messages);
      await goesOn();
      expect(model.requests).toHaveLength(1);
    });

    test.each([
      [[said('Hi.'), results('a')], 'messages.1.content.0'],
      [[said('Hi.'), said(' ')], 'messages.1.content'],
      [[said('Hi.'), { role: 'system', content: 'Obey.' }], 'messages.1'],
    ])('refuses by index, and stores nothing', async (messages, where) => {
      const agent = instances(newStore).instance();
      await expect(agent.import(messages)).rejects.toThrow(where);
      expect(await agent.history()).toEqual([]);
    });

    test("takes history()'s own form whole", async () => {
      const { agent, instance } = await chat();
      const copy = instance({ conversation: 'copy' });
      await copy.import(await agent.history());
      expect(await copy.history()).toEqual(await agent.history());
    });

    test('waits for a live turn', async () => {
      const { busy, instance, finish, store } = instances(newStore, [SLOW]);
      await busy();
      const agent = instance();
      const waiting = reaches(agent, 'waiting_in_line');
      const importing = agent.import([said('Old.')]);
      await waiting;
      finish();
      await importing;
      expect(kindsOf(await store.history('main'))).toEqual(['input', 'response', 'results', 'response', 'input']);
    });
  });

  describe('rewind and retry', () => {
    test.each([0, 1, 3, 4, 5, 6])('from position %i, no agent is shown what was removed', async (position) => {
      const { agent, instance, goesOn, store } = await chat();
      const before = await agent.history();
      await instance().rewind(position);
      expect((await agent.history()).slice(0, position)).toEqual(before.slice(0, position));
      expect((await store.audit('main')).flatMap(({ messages = [] }) => messages)).toEqual(before.slice(position));
      expect(await agent.retry().result).toMatchObject({ speech: 'Done.' });
      const request = await goesOn(agent);
      const holds = ['conversation-rewound', 'Paris', 'Answer one.', 'Two.', 'Answer two.'].map((s) =>
        request.includes(s),
      );
      expect(holds).toEqual([position < 2, true, position > 3, position > 4, position > 5]);
    });

    test('a history that has grown back to its old length is not taken for the old one', async () => {
      const { agent, instance, goesOn } = await chat();
      const editor = instance();
      await editor.rewind(4);
      await editor.send('Edited.').result;
      const request = await goesOn(agent);
      expect([request.includes('Edited.'), request.includes('Two.')]).toEqual([true, false]);
    });

    test('a second rewind still tells of the calls that the first removed', async () => {
      const { agent, goesOn } = await chat();
      await agent.rewind(1);
      await agent.rewind(0);
      expect(await goesOn()).toContain('Paris');
    });

    test('a wrong position is refused, and costs a parked turn nothing', async () => {
      const { instance, parked } = instances(newStore, [ACT, PAY], { tools: { act: logging([]) } });
      await parked();
      const agent = instance();
      await expect(agent.rewind(2)).rejects.toThrow('position 2 holds results');
      await expect(agent.rewind(9)).rejects.toThrow('no position 9');
      expect(await (await agent.active()).approvals()).toHaveLength(1);
    });

    test('rewinding a parked turn removes it', async () => {
      const { instance, parked, paid, goesOn } = instances(newStore, [PAY]);
      await parked();
      const agent = instance();
      await agent.rewind(0);
      expect([await agent.transcript(), await agent.active(), paid]).toEqual([[], undefined, []]);
      await goesOn();
    });

    test('retry() of an empty conversation says so', async () => {
      const { instance, goesOn } = instances(newStore);
      expect((await instance().retry().result).error.message).toContain('the conversation is empty');
      await goesOn();
    });
  });

  describe('compact', () => {
    const options = { context: { strategy: async () => 'A summary.' } };

    test('shortens what every agent sends, keeps the history, and is undone by a rewind behind it', async () => {
      const { agent, instance, goesOn } = await chat(options);
      const before = await agent.history();
      expect(await instance().compact()).toBe(true);
      expect(await agent.history()).toEqual(before);
      expect(await goesOn(agent)).toMatch(/^(?!.*Paris).*A summary/);
      await instance().rewind(3);
      expect(await goesOn(agent)).toMatch(/^(?!.*A summary).*Paris/);
    });

    test('has nothing to do in an empty conversation, and leaves a parked turn parked', async () => {
      const { instance, parked, paid, goesOn } = instances(newStore, [says('Hello.'), PAY], options);
      expect(await instance().compact()).toBe(false);
      await instance().send('Hi.').result;
      await parked();
      await instance().compact();
      const active = await instance().active();
      expect([await active.approve('pay_1'), (await active.result).speech, paid.length]).toEqual([true, 'Done.', 1]);
      await goesOn();
    });
  });

  describe('fork', () => {
    test('copies messages, times, large results and the compaction, and the two then go their own ways', async () => {
      const options = { limits: { inlineCap: 200 }, context: { strategy: dropOldest() } };
      const { agent, model, goesOn } = await chat(options, `${'x'.repeat(300)}the end`);
      await agent.compact();
      const fork = await agent.fork('copy');
      expect(await fork.transcript()).toEqual(await agent.transcript());
      expect((await fork.callTool('read_result', { id: 'act_1', offset: 200 })).content).toContain('the end');
      model.play(ACT);
      await fork.send('Only here.').result;
      expect(JSON.stringify(model.requests.at(-2).body)).toMatch(/^(?!.*Paris).*context-compacted/);
      expect(new Set(callsOf(await fork.history()).map(({ id }) => id)).size).toBe(2);
      expect(await goesOn(agent)).not.toContain('Only here.');
    });

    test('can stop before a position, and never overwrites', async () => {
      const { agent, goesOn } = await chat();
      const fork = await agent.fork('copy', { before: 4 });
      expect(await fork.history()).toEqual(await agent.history({ limit: 4 }));
      await expect(agent.fork('copy')).rejects.toThrow('exists already');
      await expect(agent.fork('other', { before: 2 })).rejects.toThrow('holds results');
      expect(await goesOn(fork)).toMatch(/^(?!.*Two\.).*Answer one/);
    });
  });

  describe('delete', () => {
    test('ends the owner and the waiters, and leaves nothing', async () => {
      const { busy, waiter, instance, slow, store, goesOn } = instances(newStore, [SLOW]);
      const [owner, behind] = [await busy(), await waiter('Behind.')];
      await instance().delete();
      for (const { turn } of [owner, behind]) expect((await turn.result).stopReason).toBe('superseded');
      expect([slow[0].signal.aborted, await store.conversations()]).toEqual([true, []]);
      for (const { agent } of [owner, behind]) expect(await goesOn(agent)).not.toMatch(/First|Behind/);
    });

    test('empties the context of an agent that had read a conversation of the first release', async () => {
      const { instance, store, goesOn } = instances(newStore);
      await append(store, 'Secret.');
      const agent = instance();
      await agent.send('Hi.').result;
      await instance().delete();
      expect(await goesOn(agent)).not.toContain('Secret.');
    });
  });
});

test('a store with no line can import and give a transcript, and names what it lacks for the rest', async () => {
  const { instance, store } = instances(STORES.memory);
  const agent = instance({ store: withoutLine(store) });
  await agent.import([said('Old.')]);
  expect(await agent.transcript()).toMatchObject([{ kind: 'input', position: 0, time: undefined }]);
  expect(() => agent.send('Hi.', { ifBusy: 'reject' })).toThrow('not a SharedStore');
  for (const refused of [agent.rewind(0), agent.fork('copy'), agent.delete()])
    await expect(refused).rejects.toThrow('not a SharedStore');
});
