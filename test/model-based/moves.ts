/**
 * What can happen next in each state of the machine. A move is the event that the machine will get, for the graph,
 * with the steps that make the real driver send it. A move with no steps is one that the driver makes by itself.
 */
import { createAgent, tool } from 'turnwright';
import { stateName } from 'turnwright/machines';
import { scriptedModel } from 'turnwright/testing';
import { tools as common } from '../testing/agents.ts';

/** `relay` makes calls as a script does, but has no role that holds the round's words back. */
export const tools = {
  ...common,
  relay: tool({ ...common.script, role: undefined }),
  locate: tool({ description: 'Ask the browser.', external: true, needsApproval: true }),
  child: createAgent({ model: scriptedModel(), tools: { pay: common.pay } }).asTool({ description: 'Help.' }),
};

/** It is in every text, argument, result and error, and must never be in an event or a context. */
export const CONTENT = 'xyzzy';
export const LARGE = 5000;

const call = (name, input = { note: CONTENT }) => ({ call: name, input });
const move = call('move', {});
const raw = (text, marker, more = {}) => ({ call: 'move', arguments: text, marker, ...more });
const words = `Words, ${CONTENT}.`;
const written = `<function=move>${CONTENT}</function>`;
const ended = (blocks, stop?, more = {}) => ({ blocks, stop, ...more });

/** Responses by name. `marker` and `mismatch` are for the graph, and say what the engine should find. */
export const RESPONSES = {
  answer: ended([words]),
  'cut answer': ended([words], 'max_tokens'),
  call: ended([words, move]),
  'costly call': ended([move], undefined, { usage: { inputTokens: LARGE } }),
  'two calls': ended([words, move, call('look')]),
  'call and approval': ended([words, move, call('pay')]),
  'marked call': ended([words, raw(`["${CONTENT}"]`, 'array')]),
  'marked and whole calls': ended([raw(CONTENT, 'not_json'), call('look')]),
  'null call': ended([raw('null', 'null')]),
  skip: ended([words, call('skip_reply', { reason: CONTENT })]),
  'send and call': ended([words, call('tell'), move]),
  script: ended([words, call('script', { calls: ['skip_reply'] })]),
  'late skip': ended([words, call('relay', { calls: ['skip_reply'] })]),
  'late skip of no words': ended([call('relay', { calls: ['skip_reply'] })]),
  'written call': ended([written]),
  'written call, cut off': ended([written], 'max_tokens'),
  'cut-off call': ended([words, raw(`{"${CONTENT}`, 'not_json', { open: true })], 'max_tokens'),
  'whole call, cut off': ended([words, move], 'max_tokens'),
  'call in a full window': ended([move], 'model_context_window_exceeded'),
  'call with an unknown stop': ended([move], 'who_knows'),
  refusal: ended([words], 'refusal'),
  'refused call': ended([move], 'refusal'),
  pause: ended([words], 'pause_turn'),
  'matching output': ended([`{"word":"${CONTENT}"}`]),
};

const child = call('child', { task: CONTENT });

/** These need worlds of their own. */
const HANDING_OVER = {
  'external call': ended([call('locate', {})]),
  'sub-agent': ended([child]),
  'sub-agent and call': ended([child, move]),
};

const REJECTION = { status: 400, body: CONTENT };

const FAILURES = {
  overload: [{ status: 529 }, { failure: 'transient' }],
  'overload after words': [{ blocks: [words], error: 'overloaded_error' }, { failure: 'transient' }],
  'long wait': [
    { status: 529, headers: { 'retry-after': '900' } },
    { failure: 'transient', retryAfterMs: 900_000 },
  ],
  'bad key': [{ status: 401, body: CONTENT }, { failure: 'fatal' }],
  'too long': [
    { status: 400, body: 'prompt is too long' },
    { failure: 'context_too_long', remedies: ['summarize'] },
  ],
  rejection: [REJECTION, { failure: 'rejected' }],
  'tool complaint': [
    { status: 400, body: 'tools.0: no good' },
    { failure: 'tool_rejected', remedies: ['dropNamedTools'] },
  ],
};

const STOPS = {
  max_tokens: 'max_tokens',
  model_context_window_exceeded: 'context_window',
  who_knows: 'unknown',
  refusal: 'refusal',
  pause_turn: 'pause',
};

export function factsOf(name, more = {}) {
  const { role, idempotent } = tools[name];
  return { id: name, name, role, idempotent, ...more };
}

function respond(name, context, world) {
  const { attempt, spent, repair } = context;
  if (name in FAILURES) {
    const [script, facts] = FAILURES[name];
    const { remedies } = world;
    return { name, type: 'request.failed', attempt, tokens: 0, remedies, ...facts, steps: [['respond', script]] };
  }
  const script = RESPONSES[name] ?? HANDING_OVER[name];
  return {
    name,
    type: 'response.ended',
    attempt,
    stop: STOPS[script.stop] ?? 'clean',
    calls: script.blocks.flatMap(({ call: name, marker }) => (name ? factsOf(name, { marker }) : [])),
    hasWords: script.blocks.some((block) => typeof block === 'string'),
    miswritten: script.blocks.includes(written),
    // The graph has no other place to remember that a response was costly, or matched its schema.
    tokens: script.usage?.inputTokens ?? Number(name === 'matching output'),
    remedies: world.agent.resultGuard && spent.rounds > 0 && !repair ? ['withholdStaged'] : [],
    steps: [['respond', script]],
  };
}

function callMoves({ attempt, round, windingUp }, _world, last) {
  const denied = last?.type === 'call.denied';
  const about = (type, { id }, more = {}) => ({ name: `${type} ${id}`, type, attempt, id, ...more });
  const settled = (each, status, more = {}) => about('call.settled', each, { status, ...more });
  const judging = round.calls.find(({ status }) => status === 'judging');
  if (judging) {
    const { journaled, idempotent, marker, name, parent } = judging;
    if (parent && round.routed && round.speaks) return [settled(judging, 'refused')];
    if (journaled === 'started' && (windingUp || !idempotent)) return [settled(judging, 'unknown')];
    if (windingUp || (marker && marker !== 'null')) return [settled(judging, 'refused')];
    if (!tools[name].needsApproval) return [about('call.passed', judging)];
    if (last?.type === 'call.cleared') return [about('call.asked', judging, { name: 'handed over' })];
    // A call is back with the gate after a denial, and looks to the graph as it did before it was asked about.
    return [denied ? settled(judging, 'refused') : about('call.asked', judging)];
  }
  return round.calls.flatMap((each) => {
    const { name, status, role, parent } = each;
    const given = (how, outcome, facts) => ({ ...facts, name: `${name} ${how}`, steps: [['settle', name, outcome]] });
    if (status === 'awaiting_approval') {
      const denial = about('call.denied', each, { steps: [['deny', name, CONTENT]] });
      if (last?.name === 'handed over')
        return [about('call.approved', each, { steps: [['answer', name, CONTENT]] }), { ...denial, name: 'declined' }];
      return [
        about(tools[name].external ? 'call.cleared' : 'call.approved', each, { steps: [['approve', name]] }),
        denial,
      ];
    }
    if (status !== 'running') return [];
    if (tools[name].external) return [settled(each, 'finished')];
    if (name === 'child') {
      const news = (waiting, step) =>
        about('call.delegated', each, { name: `child is ${waiting}`, waiting, steps: [step] });
      if (each.waiting) return [news(null, ['deny', 'pay'])];
      const answers = settled(each, 'finished', { steps: [['respond', RESPONSES.answer]] });
      return each.waiting === null ? [answers] : [answers, news('parkable', ['respond', ended([call('pay')])])];
    }
    if (role === 'script' || name === 'relay') {
      if (round.calls.length > 1) return [];
      if (round.toolEnded || last?.status === 'refused') return [settled(each, 'finished')];
      return [given('calls', undefined, { type: 'call.made', attempt, call: factsOf('skip_reply', { parent: name }) })];
    }
    if (role || parent) return [given('runs', undefined, settled(each, 'finished'))];
    const returns = given('returns', { result: CONTENT }, settled(each, 'finished'));
    if (round.calls.length > 1) return [returns];
    return [
      returns,
      given('throws', { throws: CONTENT }, settled(each, 'failed')),
      given('ends the turn', { result: CONTENT, endTurn: true }, settled(each, 'finished', { endsTurn: true })),
    ];
  });
}

/** What the model, the tools, the clock and the driver itself can do. */
const MOVES = {
  preparing: (_context, world) => [
    { type: 'prepared', contextTokens: world.contextTokens ?? 0, remedies: world.remedies ?? ['summarize'] },
  ],
  streaming(context, world) {
    const { attempt, replaying } = context;
    if (replaying) return [{ type: 'response.ended', attempt, stop: 'clean', calls: world.journaled, tokens: 0 }];
    if (world.agent.hooks && context.spent.rounds === 1) return [{ type: 'request.declined', attempt }];
    return world.responses(context).map((name) => respond(name, context, world));
  },
  waiting_for_tools: callMoves,
  parking(context, world, last) {
    const { attempt, round } = context;
    const late = round.calls.find(({ parent }) => parent);
    if (late) return [{ type: 'call.settled', attempt, id: late.id, status: 'refused' }];
    const busy = round.calls.find(({ name, status, waiting }) => name === 'child' && status === 'running' && !waiting);
    if (busy) return [{ type: 'call.delegated', attempt, id: busy.id, waiting: 'parkable' }];
    const moves = callMoves(context, world, last).filter(({ type }) => type === 'call.settled' || type === 'call.made');
    return moves.every(({ steps }) => steps) ? [...moves, { type: 'grace.elapsed', steps: [['advance']] }] : moves;
  },
  'boundary.ready': ({ round, spent }, world) => [
    {
      type: 'round.built',
      timeMs: 0,
      repeated: false,
      answerMismatch: !!world.output && round.calls.length + spent.tokens === 0,
    },
  ],
  'boundary.committing': ({ spent, round }, { sessionsContinue = true }) => [
    {
      type: 'round.committed',
      contextTokens: spent.rounds === 1 ? spent.tokens : 0,
      remedies: ['summarize'],
      // A round from the journal has no session behind it.
      sessionContinues: sessionsContinue && !round.calls.some(({ journaled }) => journaled),
    },
  ],
  resuming: () => [{ type: 'session.ready' }],
  restarting(context, world) {
    if (context.due && context.repair.trying === 'trim')
      return [{ type: 'session.ready', contextTokens: LARGE, remedies: ['summarize'] }];
    if (context.due !== 'remedy' || context.repair.trying !== 'summarize') return [{ type: 'session.ready' }];
    const summary = { name: 'summary', type: 'session.ready', steps: [['respond', RESPONSES.answer]] };
    return [summary, ...['overload', 'bad key'].map((name) => respond(name, context, world))];
  },
  // The first probe holds the tools, and the second the turn's message, or else one plain tool.
  diagnosing: (_context, { remedies }) =>
    Object.entries({
      history: [RESPONSES.answer, RESPONSES.answer],
      message: [RESPONSES.answer, REJECTION],
      unknown: [REJECTION, REJECTION],
    }).map(([culprit, scripts]) => ({
      name: `diagnosed as ${culprit}`,
      type: 'diagnosed',
      culprit,
      tokens: 0,
      remedies,
      steps: scripts.map((script) => ['respond', script]),
    })),
  backoff: () => [{ type: 'backoff.elapsed', steps: [['advance']] }],
  dropped: () => [{ type: 'round.dropped' }],
  finalizing: () => [{ type: 'finalized' }],
};

/** What can come from outside at any time. In a state that the turn only passes through, it is arranged beforehand. */
function interruptions(state, context, rests, parks) {
  if (context.windingUp || (['waiting_for_tools', 'parking'].includes(state) && !rests)) return [];
  // The stepper has no moment for a state that is entered again from itself.
  if (state === 'restarting' && context.due === 'drop') return [];
  // An agent is closed only once.
  const isClosed = state === 'parking' || context.parkRequested || context.ending?.reason === 'parked';
  const stops = ['stop', ...(parks ? (isClosed ? [] : ['park']) : ['close'])].map((type) =>
    rests ? { type, steps: [[type]] } : { type, arranged: type },
  );
  const writes =
    ['boundary.committing', 'dropped', 'finalizing'].includes(state) || (state === 'preparing' && context.fresh);
  const losses = [
    { name: 'writes fail', type: 'store.lost', superseded: false, arranged: 'failWrite' },
    { name: 'taken over', type: 'store.lost', superseded: true, arranged: 'takeOver' },
  ];
  // A rival that comes before our own claim takes nothing from us.
  const possible = context.fresh && context.attempt === 0 ? losses.slice(0, 1) : losses;
  return [...stops, ...(writes ? possible : [])];
}

/** The driver filters these out itself, so they are sent straight to the live actor. */
function strays(moves, { attempt }) {
  const id = moves.find((each) => each.id)?.id;
  const stale = id
    ? ['made', 'asked', 'passed', 'cleared', 'delegated', 'approved', 'denied', 'settled'].map((news) => ({
        type: `call.${news}`,
        waiting: 'parkable',
        id,
        status: 'finished',
        call: factsOf('look'),
      }))
    : [
        { type: 'response.ended', stop: 'clean', calls: [], tokens: 0 },
        { type: 'request.failed', failure: 'fatal', tokens: 0 },
        { type: 'request.declined' },
      ];
  return [...stale.map((event) => ({ ...event, attempt: attempt - 1 })), { type: 'round.dropped' }].map((event) => ({
    ...event,
    name: `stray ${event.type}`,
    steps: [['stray', event]],
  }));
}

export function movesFrom({ value, context, status }, world, last) {
  if (status !== 'active') return [];
  const state = stateName(value);
  if (!MOVES[state]) throw new Error(`The state ${state} has no moves`);
  const moves = MOVES[state](context, world, last);
  const rests = moves.every(({ steps }) => steps);
  const outside = interruptions(state, { ...context, fresh: !world.recovery }, rests, world.parks);
  // A step that is arranged for a state would be taken when a sub-agent entered it.
  const possible = world.delegates ? outside.filter(({ steps }) => steps) : outside;
  const all = [...moves, ...possible, ...(rests && world.strays ? strays(moves, context) : [])];
  return all.map((each) => ({ name: each.type, ...each }));
}
