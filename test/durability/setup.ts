import { SupersededError, tool } from 'turnwright';
import { z } from 'zod';
import { intercepted, latch, setUp, watch } from '../harness.ts';
import { newPath, open } from '../stores/fixtures.ts';

/** Whether a write journals a fact of this type. */
export const journals = (type) => (write) => write.journal?.some(({ fact }) => fact.type === type) ?? false;

/** Holds for the `nth` write that `matches`. */
export function nth(count, matches = (_write) => true) {
  return (write) => matches(write) && --count === 0;
}

/** Retries of a write wait for nothing. Longer timers, such as a stall's, never fire. */
export const hastyClock = {
  now: () => 0,
  after(ms, callback) {
    const soon = ms < 1000 ? setImmediate(() => callback()) : undefined;
    return () => clearImmediate(soon);
  },
};

/** A tool that logs each run's context in `runs`, and answers as `answer` does. */
export function logging(runs, answer = (_input, _context): unknown => 'done', more = {}) {
  return tool({
    description: 'Act.',
    input: z.looseObject({}),
    run: (input, context) => (runs.push({ input, ...context }), answer(input, context)),
    ...more,
  });
}

/** A store as a host may have written it for the first release. */
export const withoutLine = ({ line: _line, mailbox: _mailbox, times: _times, delete: _delete, ...plain }) => plain;

export const never = () => new Promise(() => {});

/** Channels that record each post. */
export function recordingChannels(publish = (): unknown => undefined) {
  const posts = [];
  return { posts, channels: { resolve: (target) => target, publish: (_to, text) => (posts.push(text), publish()) } };
}

/**
 * The harness's agent on a SQLite file. `agent` can be made to crash: from then on nothing that it does reaches the file,
 * which is all that a later process could tell. kills.test.ts does the same with real processes.
 */
export async function onDisk(scripts, { line = true, ...options } = {}): Promise<any> {
  const path = newPath();
  const connect = () => (line ? (store) => store : withoutLine)(open(path, { synchronous: 'normal' }));
  const store = connect();
  const death = latch();
  let dead = false;
  let intercept = (_write, proceed) => proceed();
  const mortal = intercepted(store, async (write, proceed) => {
    if (!dead) await intercept(write, proceed);
    // The one error that isn't retried.
    if (dead) throw new SupersededError('main');
  });
  const world = await setUp(scripts, { store: mortal, ...options });
  const die = () => {
    dead = true;
    death.open(world.agent.close());
  };
  /** An agent with a connection of its own, as another process has. */
  const reopen = (more = {}) => world.another({ store: connect(), ...more });
  return {
    ...world,
    path,
    store,
    reopen,
    history: () => store.history('main'),
    journal: async () => (await store.peek('main')).journal.map(({ fact }) => fact.type),
    intercept: (given) => void (intercept = given),
    crash: () => (die(), death.opened),
    /** Resolves once the agent has crashed `before` or `after` the first write that `matches`. */
    crashAt: (when, matches) => {
      intercept = async (write, proceed) => {
        const fatal = matches(write);
        if (!fatal || when === 'after') await proceed();
        if (fatal) die();
      };
      return death.opened;
    },
    /** Picks the conversation up in a new agent by `resume`, `send` or `takeOver`, and waits for the turn's end. */
    recover: async (how, more = {}) => {
      const agent = reopen(more);
      const ifBusy = how === 'takeOver' ? how : undefined;
      const turn = watch(how === 'resume' ? await agent.resume() : agent.send('Still there?', { ifBusy }));
      return { agent, ...turn, ...(await turn.result) };
    },
  };
}

/** Resolves once an agent has finished this many more turns, to their results. */
export function turnsOf(agent, count) {
  const results = [];
  return new Promise((resolve) => {
    agent.on('turn', ({ result }) => results.push(result) === count && resolve(Promise.all(results)));
  });
}
