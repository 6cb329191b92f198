// A chat bot on membrane. Each channel is a conversation of its own, so nothing said in one can be repeated in another.
import { createAgent, skipReply } from 'turnwright';
import { fromMembrane } from 'turnwright/membrane';

/**
 * `membrane` is your Membrane instance, and `post(channel, text)` writes to your chat service.
 * Call `hear` with each message from someone else.
 */
export function createBot({ membrane, store, post }) {
  const model = fromMembrane(membrane, { model: 'claude-sonnet-5-5', thinking: { enabled: true, type: 'adaptive' } });
  const agents = new Map();

  const agentFor = (channel) =>
    createAgent({
      name: 'Wren',
      model,
      store,
      conversation: channel,
      system: 'You are Wren, in a group chat. What you write is posted. Call skip_reply if a message is not for you.',
      tools: { skip_reply: skipReply() },
      // With the default routing, words go to the channel that started the turn.
      speech: { channels: { publish: post } },
    });

  return {
    /** Resolves to the turn's result. A message that comes during a turn waits for its own. */
    async hear({ channel, author, text }) {
      if (!text.trim()) return undefined; // such as a sticker, which `send` would throw for
      if (!agents.has(channel)) agents.set(channel, agentFor(channel));
      const result = await agents.get(channel).send(text, { channel, participant: author }).result;
      if (result.error) console.error(`No reply in ${channel}:`, result.error);
      return result;
    },
    close: () => Promise.all([...agents.values()].map((agent) => agent.close())),
  };
}
