import { memoryStore } from 'turnwright';
import { startStandIn } from 'turnwright/testing';
import { describe, expect, onTestFinished, test } from 'vitest';
import { createBot } from '../../docs/examples/chat-bot.mjs';
import { membranes } from '../membrane/factory.ts';

describe.each(membranes)('the chat bot example, on $name', ({ create }) => {
  async function start() {
    const api = await startStandIn();
    onTestFinished(() => api.close());
    const [store, posts] = [memoryStore(), []];
    const newBot = () => createBot({ membrane: create(api.url), store, post: (...post) => posts.push(post) });
    return { api, posts, newBot };
  }

  test('answers where it was spoken to, and posts nothing that it thought or skipped', async () => {
    const { api, posts, newBot } = await start();
    api.play(
      { blocks: [{ thinking: 'She asks this daily.' }, 'At noon.'] },
      { blocks: ['Not for me.', { call: 'skip_reply' }] },
    );
    const bot = newBot();
    await bot.hear({ channel: 'general', author: 'Ada', text: 'When is lunch?' });
    await bot.hear({ channel: 'general', author: 'Bo', text: ' ' });
    const skipped = await bot.hear({ channel: 'general', author: 'Bo', text: 'Ada, join me?' });
    expect(skipped.stopReason).toBe('tool_ended');
    expect(posts).toEqual([['general', 'At noon.']]);
  });

  test("remembers a channel after a restart, and shows it none of another's messages", async () => {
    const { api, newBot } = await start();
    const first = newBot();
    await first.hear({ channel: 'general', author: 'Ada', text: 'Lunch is at noon.' });
    await first.hear({ channel: 'staff', author: 'Bo', text: 'The code is 4711.' });
    await first.close();
    await newBot().hear({ channel: 'general', author: 'Ada', text: 'What do you know?' });
    const shown = JSON.stringify(api.requests.at(-1).body);
    expect(shown).toContain('Ada: Lunch is at noon.');
    expect(shown).not.toContain('4711');
  });
});
