/** What the engine owes its host, beyond what the exported invariants check. */
import { expect } from 'vitest';

const has = (trace, ...types) => trace.some(({ type }) => types.includes(type));

/** A recovered call is announced again by its new process, so only runs in one process are judged. */
function oneOutcomeForEachCall({ trace }) {
  if (has(trace, 'crash', 'close', 'writeFailed')) return;
  const events = trace.flatMap(({ event }) => event ?? []);
  const outcomes = events.filter(({ type }) => type === 'tool:completed' || type === 'tool:failed');
  const made = events.flatMap(({ type, message }) => (type === 'response' ? message.content : []));
  const counts = made.flatMap(({ type, id }) =>
    type === 'tool_use' ? outcomes.filter(({ callId }) => callId === id).length : [],
  );
  expect(counts.filter((count) => count !== 1)).toEqual([]);
}

function failsOnlyForACause({ trace }) {
  if (has(trace, 'writeFailed')) return;
  const errors = trace.flatMap(({ result }) => (result?.status === 'failed' ? [result.error] : []));
  expect(errors.filter((error) => error?.name !== 'ModelError')).toEqual([]);
}

function stopGivesStopped({ trace }) {
  if (has(trace, 'writeFailed')) return;
  for (const [index, { type, turn, queued }] of trace.entries()) {
    if (type !== 'stop' || queued) continue;
    const state = trace.findLast((each, at) => at < index && each.type === 'state')?.state;
    const ending = trace.find(
      (each, at) => at > index && (each.type === 'crash' || (each.result && each.turn === turn)),
    );
    const wasOver = ['dropped', 'finalizing', 'completed', 'stopped', 'failed'].includes(state);
    if (!wasOver && ending?.result) expect(ending.result.status).toBe('stopped');
  }
}

function journalEndsEmpty({ trace }) {
  let scopes = [];
  for (const { write } of trace.filter(({ type }) => type === 'written')) {
    scopes = [
      ...scopes.filter((scope) => !write.clear?.includes(scope)),
      ...(write.journal ?? []).map(({ scope }) => scope),
    ];
  }
  expect(scopes.map((scope) => scope.split(':')[0])).toEqual([]);
}

export const bookkeeping = { oneOutcomeForEachCall, failsOnlyForACause, stopGivesStopped, journalEndsEmpty };
