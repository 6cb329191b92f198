// The tools that the model is given, and seeded plans of what to ask it and when to get in its way.
import { setTimeout } from 'node:timers/promises';
import fc from 'fast-check';
import { tool } from 'turnwright';
import { z } from 'zod';
import { DIALECTS } from '../servers/servers.ts';

export const TURNS_PER_CONVERSATION = 4;

/** No schema changes or drops anything, so a tool's input is what the model wrote. */
export const TOOLS = {
  weather: tool({
    description: 'Get the weather in a city.',
    input: z.looseObject({ city: z.string() }),
    run: ({ city }, { signal }) => setTimeout(20, `It is sunny in ${city}.`, { signal }),
  }),
  square: tool({
    description: 'Get the square of a number.',
    input: z.looseObject({ number: z.number() }),
    run: ({ number }) => `${number ** 2}`,
  }),
  owner: tool({
    description: 'Get the owner of a file.',
    input: z.looseObject({ file: z.string() }),
    run({ file }) {
      throw new Error(`There is no file ${file}.`);
    },
  }),
  secret: tool({
    description: 'Get the secret of a person.',
    input: z.looseObject({ person: z.string() }),
    role: 'skip',
    run: () => 'It stays a secret.',
  }),
};

const about = (subjects, ask) => fc.constantFrom(...subjects).map(ask);
const cities = ['Paris', 'Lima', 'São Paulo', '東京', 'Oslo and in Rome', 'Llanfairpwllgwyngyll'];
const message = fc.oneof(
  about(cities, (city) => `What is the weather in ${city}?`),
  fc.integer({ min: 2, max: 99_999 }).map((number) => `What is the square of ${number}?`),
  about(['/var/log/app.log', 'C:\\notes\\"a".txt'], (file) => `What is the owner of the file ${file}?`),
  about(['Ada', 'Grace', 'Alan', 'Edsger'], (person) => `What is the secret of ${person}?`),
  fc.constantFrom('Say hello.', 'Name three rivers.'),
);

/** An event or a state, and how many times it has come. */
const moment = fc.oneof(
  fc.record({ at: fc.constant('text'), count: fc.integer({ min: 1, max: 6 }) }),
  fc.record({
    at: fc.constantFrom(
      'request',
      'response',
      'tool:started',
      'tool:completed',
      'boundary.ready',
      'boundary.committing',
    ),
    count: fc.constantFrom(1, 1, 2),
  }),
);

const sometimes = (arbitrary) => fc.oneof(arbitrary, fc.constant(undefined), fc.constant(undefined));

const calm = {
  text: message,
  dialect: fc.constantFrom(...Object.keys(DIALECTS)),
  maxTokens: fc.oneof(fc.integer({ min: 1, max: 45 }), fc.constant(80), fc.constant(80)),
  forced: sometimes(fc.constant(true)),
};
const disturbed = fc.record({
  ...calm,
  stop: sometimes(moment),
  steer: sometimes(fc.record({ moment, text: message })),
});

/** The last turn of each conversation is left alone, to show that the server accepts what the others left. */
export const plansFor = (seed, numRuns) =>
  fc.sample(fc.tuple(...Array(TURNS_PER_CONVERSATION - 1).fill(disturbed), fc.record(calm)), {
    seed,
    numRuns,
    unbiased: true,
  });
