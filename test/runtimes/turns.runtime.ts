import { createHash } from 'node:crypto';
import { symlinkSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { startStandIn } from 'turnwright/testing';
import { beforeAll, describe, expect, it } from 'vitest';
import { standIn } from '../stand-in/start.ts';
import { bundle, hosts, output, scratch } from './hosts.ts';

const call = (name, value) => ({ call: name, input: { value } });
const TEXT = 'Both are in: 🧭é.';
const TOOL_TURN = [{ blocks: [call('zod', 1), call('plain', 'abc'), call('plain', 'ABC')] }, { blocks: [TEXT] }];

const SCRIPTS = {
  // Enough that Node tries to load undici, which an ESM bundle can't.
  long: [{ blocks: ['word '.repeat(60_000)], deltaSize: 10_000 }],
  anthropic: TOOL_TURN,
  openai: TOOL_TURN,
  chat: TOOL_TURN,
  costly: [
    { blocks: [call('recursive', JSON.parse(`${'['.repeat(40)}${']'.repeat(40)}`)), call('recursive', [[]])] },
    { blocks: [call('lookahead', `${'a'.repeat(60)}!`)] },
  ],
  redirect: [{ status: 307, headers: { location: '/elsewhere' } }],
  broken: [{ blocks: ['Off'], end: 'destroy' }],
  stop: [{ blocks: ['Off'], end: 'ping' }],
  media: [{ status: 400, body: { error: { type: 'invalid_request_error', message: 'Could not process image' } } }],
  badFetch: [],
  exports: [],
};

const { 'Deno without permission': forbidden, ...working } = hosts;

describe.for(Object.entries(working))('in %s', ([runtime, host]) => {
  const apis = {};
  let outcomes;

  beforeAll(async () => {
    for (const [name, scripts] of Object.entries(SCRIPTS)) (apis[name] = await startStandIn()).play(...scripts);
    outcomes = await host(Object.fromEntries(Object.entries(apis).map(([name, { url }]) => [name, url])));
    return () => Promise.all(Object.values(apis).map((api) => api.close()));
  });

  it.for(['anthropic', 'openai'])('%s takes a turn with a zod tool and a JSON Schema tool', (name) => {
    const results = ['got 1', 'got abc', expect.stringContaining('^[a-z]+$')];
    expect(outcomes[name]).toEqual({ status: 'completed', text: TEXT, results });
    expect(apis[name].requests.map(({ rejected }) => rejected)).toEqual([undefined, undefined]);
  });

  it('a long answer arrives whole', () => {
    expect(outcomes.long).toBe(300_000);
  });

  it('Anthropic is told of a browser, and only of one', () => {
    const { headers } = apis.anthropic.requests[0];
    expect(headers['anthropic-dangerous-direct-browser-access']).toBe(runtime === 'Chromium' ? 'true' : undefined);
  });

  it('a check that would never end refuses its call', () => {
    // Bun's engine has a limit of its own on backtracking, after which it reports no match.
    const stopped = runtime === 'Bun' ? /took too long|does not match/ : /took too long/;
    const pattern = /workerd|Chromium/.test(runtime) ? /can't limit the time/ : stopped;
    expect(outcomes.costly).toMatchObject({
      status: 'completed',
      results: [expect.stringContaining('took too long'), 'got ', expect.stringMatching(pattern)],
    });
  });

  it('a redirect is not followed', () => {
    expect(outcomes.redirect).toMatchObject({ failure: 'fatal', message: expect.stringContaining('redirect') });
    expect(apis.redirect.requests).toHaveLength(1);
  });

  it('a lost connection is transient, and a faulty fetch is not', () => {
    expect(outcomes.broken.failure).toBe('transient');
    expect(outcomes.badFetch).toMatchObject({ failure: 'fatal', message: expect.stringContaining('undefined') });
  });

  it('a stop closes the connection', async () => {
    expect(outcomes.stop.status).toBe('stopped');
    await apis.stop.requests[0].closed;
  });

  it('files are read, and a rejected image is stored under the digest that Node gives it', () => {
    const digest = createHash('sha256').update('iVBORw0KGgoAAAANSUhEUgAAAAEAAAAB').digest('base64url').slice(0, 22);
    expect(outcomes.media).toEqual({ status: 'completed', state: expect.stringContaining(`"${digest}"`) });
    expect(JSON.stringify(apis.media.requests[0].body)).toContain('café');
  });

  it('chatHandler streams a turn', () => {
    expect(outcomes.chat).toMatch(/tool-output-available.*got abc.*Both are in.*\[DONE\]/s);
  });

  it('the other subpaths load', () => {
    expect(outcomes.exports).toEqual(['function', 'object', true]);
  });
});

it('a permission that Deno lacks is named, and is not taken for a network fault', async () => {
  const { anthropic } = await forbidden({ anthropic: (await standIn()).url });
  expect(anthropic).toMatchObject({ failure: 'fatal', message: expect.stringContaining('--allow-net') });
});

it.for([
  ['esm', 'mjs'],
  ['cjs', 'cjs'],
])('SQLite works in a Node %s bundle that leaves out its two native packages', async ([format, extension]) => {
  const external = ['libsql', 'koffi'];
  const file = await bundle('sqlite', `${format}/app.${extension}`, { platform: 'node', format, external });
  symlinkSync(resolve('node_modules'), join(scratch, format, 'node_modules'));
  const args = [file, (await standIn()).url, join(scratch, format, 'agent.db')];
  expect([await output(process.execPath, args), await output(process.execPath, args)]).toEqual([
    'completed 2\n',
    'completed 4\n',
  ]);
});
