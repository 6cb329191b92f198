// Counts what the runs came to, since a promise that nothing put to the test has not been checked.
const LOOKS_LIKE_A_CALL = /<\/?tool_call|"arguments"|"name"\s*:|\b(weather|square|owner|secret)\(/;

export class Tally {
  readonly counts = {};
  /** Published words that look like a call. */
  readonly callsAsText = [];

  add(server, { trace }) {
    for (const each of trace) {
      for (const name of namesOf(each)) {
        this.counts[name] ??= {};
        this.counts[name][server] = (this.counts[name][server] ?? 0) + 1;
      }
      if (each.type === 'post' && LOOKS_LIKE_A_CALL.test(each.text)) this.callsAsText.push({ server, text: each.text });
    }
  }
}

function namesOf({ type, request, script, event, result }) {
  if (type === 'request') return [`requests through ${request.dialect}`];
  if (type === 'result') return ['turns', `turns that ended with ${result.stopReason}`];
  if (type === 'stop' || type === 'steer') return [`${type}s`];
  if (type === 'run') return ['calls that ran'];
  if (type === 'delivery' && script.stop === 'max_tokens')
    return script.blocks.some((block) => 'call' in block) ? ['cuts', 'cuts with a call'] : ['cuts'];
  if (type === 'delivery' && !script.end && script.blocks.length === 0) return ['empty responses'];
  if (event?.type === 'tool:failed' && event.refused) return ['calls that were refused'];
  if (event?.type === 'thought') return [`${event.disposition} segments`];
  if (event?.type === 'retry') return ['retries'];
  return [];
}
