// turnwright with its defaults. This is what the peers are compared with, so it imports only what that needs.
import { createAgent, tool } from 'turnwright';
import { anthropic } from 'turnwright/anthropic';
import { z } from 'zod';
import { inProcessModel } from '../in-process.mjs';
import { API_KEY, MODEL, MOST_ROUNDS } from '../script.mjs';

export function optionsOf({ script, url, run }) {
  const define = (name) => tool({ description: name, input: z.object({ path: z.string(), limit: z.number() }), run });
  return {
    model: script.inProcess ? inProcessModel(script) : anthropic({ model: MODEL, apiKey: API_KEY, baseURL: url }),
    tools: Object.fromEntries(script.toolNames.map((name) => [name, define(name)])),
    limits: { rounds: MOST_ROUNDS },
  };
}

export function listen(turn, onText) {
  turn.on('text', ({ text }) => onText(text));
  return turn.result;
}

/** `follow` attaches to each turn, and resolves to its result. */
export function conversationOf(agent, script, { follow = listen, channel } = {}) {
  const images = script.imageData.map((data) => ({ type: 'image', mediaType: 'image/png', data }));
  return async (text, onText) => {
    const turn = agent.send(images.length > 0 ? [{ type: 'text', text }, ...images] : text, { channel });
    const { stopReason, error } = await follow(turn, onText);
    if (stopReason !== 'end_turn') throw error ?? new Error(`The turn ended with ${stopReason}`);
  };
}

export function connect(job) {
  const options = optionsOf(job);
  return () => conversationOf(createAgent(options), job.script);
}
