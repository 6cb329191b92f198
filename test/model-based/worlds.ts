/**
 * Each world is one agent, one way for its turn to start, and the responses that it may get. Keeping features apart
 * keeps the graphs small. To reach a new guard, add a response to moves.ts, or a world here, and its rule to oracle.ts.
 */
import { summarize } from 'turnwright';
import { PNG } from '../harness.ts';
import { channels, IN_GENERAL } from '../testing/agents.ts';
import { CONTENT, factsOf, LARGE, RESPONSES, tools } from './moves.ts';

const send = (text, more = {}) => ['send', `${text}, ${CONTENT}.`, { ...IN_GENERAL, ...more }];
const answered = (script) => [send('Earlier'), ['respond', script]];
const output = { type: 'object', properties: { word: { type: 'string' } }, required: ['word'] };

/** `first` may answer the turn's first request, and `later` any other. */
const responses =
  (first, later = first) =>
  ({ attempt }) =>
    attempt === 1 ? first : later;

const patient = { retry: { retries: 1 }, fallbacks: [{ id: 'spare' }] };
const compacting = { ...patient, context: { strategy: summarize(), budget: LARGE - 1000 } };

/** An earlier turn with something for each remedy to leave out. `holds` says how to tell that a request has it. */
const repairable = {
  agent: { context: false },
  before: [
    ['send', [{ type: 'image', mediaType: 'image/png', data: PNG }], IN_GENERAL],
    ['respond', { blocks: [{ thinking: 'Pondered.' }, 'Replied.'] }],
  ],
  holds: { thinking: 'Pondered.', image: PNG, reply: 'Replied.', tool: `"${Object.keys(tools)[0]}"` },
};

const fresh = {
  'every kind of response': {
    responses: responses([...Object.keys(RESPONSES), 'overload after words'], ['answer', 'marked call']),
  },
  'failing requests': {
    agent: patient,
    responses: responses(['answer', 'overload', 'overload after words', 'long wait', 'bad key']),
  },
  'a context that outgrows its budget or the window': {
    agent: compacting,
    before: answered(RESPONSES.answer),
    responses: responses(['costly call', 'too long'], ['answer']),
  },
  'a context that starts over budget': {
    agent: compacting,
    before: answered({ ...RESPONSES.answer, usage: { inputTokens: LARGE } }),
    contextTokens: LARGE,
    responses: responses(['answer']),
    strays: true,
  },
  'a context that is still over budget once trimmed': {
    agent: compacting,
    before: [
      send('Earlier'.padEnd(8000, '.')),
      ['respond', RESPONSES.call],
      ['settle', 'move', { result: CONTENT.repeat(300) }],
      ['respond', { ...RESPONSES.answer, usage: { inputTokens: LARGE } }],
    ],
    contextTokens: LARGE,
    remedies: ['trim', 'summarize'],
    responses: responses(['answer']),
  },
  'a rejection that nobody recognises': {
    ...repairable,
    remedies: ['dropThinking', 'dropNewMedia', 'withholdResponse', 'withholdNew'],
    responses: responses(['rejection'], ['answer', 'rejection', 'bad key']),
  },
  'a rejected tool': { ...repairable, responses: responses(['tool complaint'], ['answer']) },
  'the result guard': {
    agent: { resultGuard: true },
    responses: responses(['call', 'refusal'], ['answer', 'refusal']),
  },
  'rounds in which nothing runs': {
    agent: { limits: { rounds: 3, refusedRounds: 2 } },
    responses: responses(['marked call', 'written call', 'null call']),
  },
  'sessions that never continue': { sessionsContinue: false, responses: responses(['call'], ['answer']) },
  'structured output': { output, responses: responses(['answer', 'matching output']) },
  parking: {
    parks: true,
    strays: true,
    responses: responses(['two calls', 'call and approval', 'script', 'bad key'], ['answer']),
  },
  'a hook that ends the turn': {
    agent: { hooks: { beforeRequest: ({ round }) => ({ stop: round === 1 }) } },
    responses: responses(['call']),
  },
  'an external tool': { responses: responses(['external call'], ['answer']) },
  'a sub-agent': { delegates: true, responses: responses(['sub-agent', 'sub-agent and call'], ['answer']) },
  'parking a sub-agent': {
    delegates: true,
    parks: true,
    responses: responses(['sub-agent', 'sub-agent and call'], ['answer']),
  },
  'stray events': { strays: true, responses: responses(['call'], ['answer']) },
};

const leftovers = {
  'during a request': { before: [send('Earlier'), ['crash']], recovery: {} },
  'during calls': {
    before: [...answered(RESPONSES['two calls']), ['crash']],
    recovery: { openRound: true },
    journaled: ['move', 'look'].map((name) => factsOf(name, { journaled: 'started' })),
  },
  'while an approval waited': {
    before: [...answered(RESPONSES['call and approval']), ['crash']],
    recovery: { openRound: true },
    journaled: [factsOf('move', { journaled: 'started' }), factsOf('pay')],
  },
  'after the last commit': {
    before: [['crash', { at: 'finalizing', nth: 1 }], ...answered(RESPONSES.answer)],
    recovery: { rounds: 1, ending: { reason: 'end_turn' } },
  },
};

const recovered = Object.entries(leftovers).flatMap(([when, world]) =>
  [false, true].map((windingUp) => [
    `${windingUp ? 'send()' : 'resume()'} after a crash ${when}`,
    {
      ...world,
      start: windingUp ? send('Go') : ['resume'],
      recovery: { rounds: 0, tokens: 0, openRound: false, ...world.recovery, windingUp },
      responses: responses(['answer']),
    },
  ]),
);

export const worlds = [...Object.entries(fresh), ...recovered].map(([name, world]) => ({
  name,
  before: [],
  start: send('Go', world.output && { output }),
  ...world,
  agent: {
    system: CONTENT,
    tools,
    speech: { channels },
    limits: { rounds: 2 },
    retry: { retries: 0 },
    resultGuard: false,
    ...world.agent,
  },
}));
