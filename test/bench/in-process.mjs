import { setImmediate, setTimeout } from 'node:timers/promises';

/** Plays one conversation's responses in order. Each comes on a later tick, as one from a network would. */
export function playerOf(script) {
  let count = 0;
  return async () => {
    await setImmediate();
    const id = `response_${count}`;
    return { id, words: script.words, calls: script.callsIn(count++ % (script.rounds + 1), id) };
  };
}

/** A turnwright model that plays a script. It serves any number of conversations. */
export function inProcessModel(script) {
  return {
    provider: 'bench',
    id: 'bench',
    open({ messages }) {
      let round = 0;
      return {
        async respond(sink) {
          await setImmediate();
          for (const word of script.words) {
            if (script.paceMs) await setTimeout(script.paceMs);
            sink.text(word);
          }
          const calls = script.callsIn(round, `call_${messages.length}_${round++}`);
          for (const { id, name, deltas } of calls) {
            const call = sink.open({ type: 'tool_use', id, name, arguments: '', whole: false });
            for (const delta of deltas) sink.append(call, delta);
            call.whole = true;
          }
          sink.usage({ inputTokens: 10, outputTokens: 20 });
          return { stop: 'clean', providerStop: calls.length > 0 ? 'tool_use' : 'end_turn' };
        },
        extend: () => true,
        close() {},
      };
    },
  };
}
