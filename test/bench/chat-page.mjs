// The browser's side of a chat route, which is the same whoever serves it.
import { deepEqual } from 'node:assert/strict';
import { createParser } from 'eventsource-parser';

/** A conversation of one turn: it posts what `useChat` would, reads the whole response, and checks what was shown. */
export function pageOf(route, script) {
  return async (text, onText) => {
    const messages = [{ id: 'question', role: 'user', parts: [{ type: 'text', text }] }];
    const body = JSON.stringify({ id: crypto.randomUUID(), messages, trigger: 'submit-message' });
    const headers = { 'content-type': 'application/json' };
    const response = await route(new Request('http://127.0.0.1/chat', { method: 'POST', headers, body }));
    if (!response.ok) throw new Error(await response.text());

    const [inputs, outputs] = [new Set(), new Set()];
    let [steps, endings] = [0, 0];
    function onEvent({ data }) {
      if (data === '[DONE]') return;
      const { type, delta, toolCallId, input, output, errorText } = JSON.parse(data);
      if (type === 'text-delta') onText(delta);
      else if (type === 'tool-input-available' && input.path === script.input.path) inputs.add(toolCallId);
      else if (type === 'tool-output-available' && output === script.result) outputs.add(toolCallId);
      else if (type === 'finish-step') steps++;
      else if (type === 'finish') endings++;
      else if (type === 'error') throw new Error(errorText);
    }
    const [parser, decoder] = [createParser({ onEvent }), new TextDecoder()];
    for await (const bytes of response.body) parser.feed(decoder.decode(bytes, { stream: true }));

    const calls = script.rounds * script.calls;
    deepEqual(
      { inputs: inputs.size, outputs: outputs.size, steps, endings },
      { inputs: calls, outputs: calls, steps: script.rounds + 1, endings: 1 },
    );
  };
}
