/**
 * What can happen next in each state of the queue chart. A move is the event that the chart will get, with the steps
 * that make a real agent send it. The chart doesn't hold the waiting jobs, so each move also carries them, as `leaves`.
 */
import { stateName } from 'turnwright/machines';

const START = { jobs: [], sends: 0, ownership: 'released', unfinished: false, unwritten: false, due: [] };

export const worlds = [
  { name: 'a new conversation', before: [], start: { ...START, mayFail: true } },
  { name: 'follow-ups', speech: { routing: 'explicit', autoContinue: 1 }, before: [], start: { ...START, sends: 1 } },
  { name: 'a dead owner', before: [['send'], ['crash']], start: { ...START, sends: 1, unfinished: true } },
];

const ended = (stopReason, more = {}) => ({ type: 'turn.ended', stopReason, answered: false, stopped: false, ...more });
const STOPPED = ended('stopped', { stopped: true });

function send({ jobs, sends, ownership }, name = 'send', more = {}) {
  const job = { origin: `sent ${sends}`, ifBusy: 'wait', messages: ownership === 'held' ? 'journaled' : 'unwritten' };
  return { type: 'queued', step: [name], leaves: { jobs: [...jobs, { ...job, ...more }], sends: sends + 1 } };
}

function resting(state, { origin, closing }, now) {
  const { sends, mayFail, woke, resumed } = now;
  const erasing = { jobs: [{ origin: null, ifBusy: 'reject', messages: 'unwritten' }] };
  if (state === 'rewriting') return [{ type: 'rewritten', step: ['mend'], leaves: { unwritten: false } }];
  if (closing) return [];
  return [
    !now.unfinished && { type: 'close', step: ['close'] },
    sends < 2 && send(now),
    sends === 0 && mayFail && send(now, 'sendInOutage', { claims: 'lost' }),
    sends < 2 && !resumed && state === 'idle' && { type: 'resume', step: ['resume'], leaves: { resumed: true } },
    state === 'sleeping' && !woke && { type: 'wake.elapsed', step: ['sleep'], leaves: { woke: true } },
    state === 'sleeping' && { type: 'turn.stopped', origin, step: ['stop'], leaves: erasing },
    state === 'sleeping' &&
      origin !== 'sent 0' &&
      mayFail && { type: 'turn.stopped', origin: 'old', step: ['stopFirst'] },
  ];
}

function running({ origin, closing }, now, world) {
  const { job, jobs, sends, ownership, mayFail, woke } = now;
  if (job.origin === null) return [{ type: 'job.done' }];
  if (job.refused) return [ended('error')];
  if (closing) return [STOPPED];
  const waiting = jobs.length > 0;
  const answer = (name, unaddressed) => ({
    ...ended('end_turn', { answered: true, waiting, unaddressed }),
    step: [name],
  });
  const stop = { type: 'turn.stopped', origin };
  const faults = mayFail && ownership === 'held';
  const steer = { origin: 'steer', ifBusy: 'wait', messages: 'unwritten' };
  const lostAck = { ...send(now).leaves, mayFail: false, unfinished: true, ownership: 'lost' };
  const handedOver = { ...send(now, 'send', { turnsOut: 'stored' }).leaves, mayFail: false, ownership: 'lost' };
  return [
    answer('answer', false),
    world.speech && answer('answerUnaddressed', true),
    !woke && { ...ended('tool_ended', { waiting, wakeInSeconds: 60 }), step: ['skipAndWake'] },
    { ...stop, step: ['stop'], leaves: { due: [STOPPED] } },
    { type: 'close', step: ['close'] },
    { type: 'close', step: ['park'], leaves: { jobs: [], due: [ended('parked')] } },
    sends < 2 && send(now),
    sends < 2 && send(now, 'sendAndStop', { origin: null }),
    faults && { ...ended('superseded'), step: ['takeOver'], leaves: { ownership: 'superseded', sends: 2 } },
    faults && !waiting && { ...stop, step: ['stopInOutage'], leaves: { unwritten: true, sends: 2, due: [STOPPED] } },
    faults &&
      sends < 2 && { ...ended('error'), step: ['loseAck'], leaves: { ...lostAck, jobs: [steer, ...lostAck.jobs] } },
    faults && sends < 2 && { ...ended('error'), step: ['handOver'], leaves: handedOver },
  ];
}

function checked(job, now, leaves) {
  const { ownership, unfinished } = { ...now, ...leaves };
  const refused = job.messages === 'stored' || ownership === 'superseded' || ownership === 'lost';
  const after = { ...leaves, job: { ...job, refused } };
  return { type: 'checked', ...job, ownership, unfinished: unfinished && ownership !== 'released', leaves: after };
}

function movesIn([state, inner], context, now, world) {
  const { job, jobs, unfinished, unwritten } = now;
  const [first, ...others] = jobs;
  switch (state) {
    case 'resting':
      return resting(inner, context, now);
    case 'recovering': {
      const wake = context.wake ? { ours: true, inSeconds: 0 } : null;
      const found = { type: 'found', work: unfinished, wake, waiting: false };
      if (inner === 'looking') return [{ ...found, ownership: 'released' }];
      const adopted = [{ origin: wake ? 'wake' : 'recovered', ifBusy: null }];
      return [{ ...found, ownership: 'held', leaves: { jobs: adopted, unfinished: false, ownership: 'held' } }];
    }
    case 'taking':
      if (!first) return [{ type: 'emptied', unwritten, leaves: { job: undefined, ownership: 'released' } }];
      return [checked(context.closing ? { ...first, origin: null } : first, now, { jobs: others })];
    case 'claiming':
      return [checked({ ...job, messages: job.turnsOut ?? job.messages }, now, { ownership: job.claims ?? 'held' })];
    case 'winding_up':
      return [{ type: 'wound.up', leaves: { unfinished: false } }];
    case 'running':
      return running(context, now, world);
    case 'following_up': {
      const { origin, commands } = context;
      return [
        { type: 'yielded', kind: commands[0].kind, leaves: { jobs: [{ origin, ifBusy: null }] } },
        { type: 'turn.stopped', origin, onResult: 'stop' },
        { type: 'close', onResult: 'close' },
      ];
    }
    default:
      throw new Error(`The state ${state} has no moves`);
  }
}

export function movesFrom({ value, context }, now, world) {
  const [due, ...later] = now.due;
  const moves = due ? [{ ...due, leaves: { due: later } }] : movesIn(stateName(value).split('.'), context, now, world);
  return moves.filter(Boolean).map(({ leaves, ...move }) => ({ ...move, now: { ...now, ...leaves } }));
}
