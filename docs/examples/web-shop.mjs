// The web example's agent: a shop's assistant, whose model is a script that goes by the words of your message.
import { setTimeout as sleep } from 'node:timers/promises';
import { tool } from 'turnwright';
import { anthropic } from 'turnwright/anthropic';
import { startStandIn } from 'turnwright/testing';
import { z } from 'zod';

const tools = {
  refund: tool({
    description: 'Refunds an order.',
    input: z.object({ order: z.string(), euros: z.number() }),
    needsApproval: true,
    async run({ euros }, { signal, progress }) {
      progress({ step: 'Asking the bank' });
      await sleep(3000, undefined, { signal });
      return { refunded: euros };
    },
  }),
  // The page runs this one.
  local_time: tool({ description: "The time on the user's own clock.", external: true }),
};

const HELP =
  'I am a script, so I need no key. Ask me for a refund, or for the time. Say "overload" or "wrong key" to see a failure. Reload the page while I am writing, or restart the server, and the answer goes on.';

function script({ body: { messages } }) {
  const last = messages.at(-1).content;
  const result = last.at(-1).type === 'tool_result' && last.at(-1);
  if (result) return { blocks: [result.is_error ? 'That did not go through.' : 'Done. Anything else?'] };
  const said = last.findLast(({ text }) => !text?.startsWith('['))?.text ?? '';
  const refund = { call: 'refund', id: `refund_${crypto.randomUUID()}`, input: { order: 'A-1042', euros: 25 } };
  if (/refund/i.test(said))
    return { blocks: [{ thinking: 'No reader sees this.' }, 'I can refund your last order.', refund] };
  if (/time/i.test(said)) return { blocks: ['Let me ask your browser.', { call: 'local_time' }] };
  if (/overload/i.test(said)) return { status: 529 };
  return /wrong key/i.test(said) ? { status: 401 } : { blocks: [HELP], deltaSize: 4 };
}

/** The stand-in answers all at once. This lets each of its events out when `before` resolves. */
export const paced = (before) => async (url, init) => {
  const response = await fetch(url, init);
  async function* events() {
    for (const event of (await response.text()).split(/(?<=\n\n)/)) yield before(event).then(() => Buffer.from(event));
  }
  return new Response(ReadableStream.from(events()), response);
};

export async function shop() {
  const api = await startStandIn({ otherwise: script });
  // For a real model, keep only `model`, and set ANTHROPIC_API_KEY.
  const model = anthropic({
    model: 'claude-sonnet-5-5',
    apiKey: 'none',
    baseURL: api.url,
    fetch: paced(() => sleep(50)),
  });
  return {
    options: { model, tools, system: "You are a shop's assistant.", retry: { baseMs: 100 } },
    close: () => api.close(),
  };
}
