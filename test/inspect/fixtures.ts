import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { recordTrace } from 'turnwright/inspect';
import { expect, onTestFinished } from 'vitest';
import { setUp } from '../harness.ts';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));

/** A path in a folder that lasts as long as the test. */
export function tracePath(name = 'trace.jsonl') {
  const folder = mkdtempSync(join(tmpdir(), 'turnwright-trace-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return join(folder, name);
}

export const parseLines = (text) =>
  text
    .split('\n')
    .filter(Boolean)
    .map((line) => JSON.parse(line));

/** Records what `play` does with an agent, which by default is to run one turn. */
export async function recorded(scripts, options = {}, play = (world) => world.turn(), recorderOptions = {}) {
  const world = await setUp(scripts, options);
  const path = tracePath();
  const recorder = recordTrace(world.agent, path, recorderOptions);
  await play({ ...world, recorder });
  await recorder.close();
  const text = readFileSync(path, 'utf8');
  const records = parseLines(text);
  return { ...world, path, text, records, of: (type) => records.filter((record) => record.type === type) };
}

/** The trace of a host that was killed inside a tool, and of the next one, which then does `after`. */
export function killedTrace(after = 'await (await agent.resume()).result') {
  const path = tracePath();
  const host = (scripts, body) => {
    const input = `
      import { createAgent, tool } from 'turnwright';
      import { recordTrace } from 'turnwright/inspect';
      import { sqliteStore } from 'turnwright/sqlite';
      import { scriptedModel } from 'turnwright/testing';
      const pay = tool({ description: 'Pay.', run: () => recorder.close().then(() => process.kill(process.pid, 'SIGKILL')) });
      const store = sqliteStore(${JSON.stringify(`${path}.db`)});
      const agent = createAgent({ model: scriptedModel(${JSON.stringify(scripts)}), tools: { pay }, store });
      const recorder = recordTrace(agent, ${JSON.stringify(path)});
      ${body};
      await store.close();`;
    return spawnSync(process.execPath, ['--input-type=module'], { input, cwd: ROOT, encoding: 'utf8' });
  };
  expect(host([{ blocks: [{ call: 'pay', input: {} }] }], "await agent.send('Pay Bob.').result").signal).toBe(
    'SIGKILL',
  );
  expect(host([], after)).toMatchObject({ status: 0 });
  return path;
}

/** Closes a viewer when the test ends. */
export async function closing(starting) {
  const viewer = await starting;
  onTestFinished(() => viewer.close());
  return viewer;
}

/** What a viewer holds, as a page would get it. */
export const batchOf = async ({ url }, query = '') => (await fetch(`${url}records?${query}`)).json();

/** Runs the built command. `url` resolves once it has printed the viewer's address. */
export function command(...args) {
  const child = spawn(process.execPath, [join(ROOT, 'dist/src/cli/main.js'), ...args]);
  onTestFinished(() => void child.kill());
  const output = { stdout: '', stderr: '' };
  child.stderr.on('data', (data) => (output.stderr += data));
  const url = new Promise((resolve) =>
    child.stdout.on('data', (data) => {
      const found = /viewer at (\S+)\n/.exec((output.stdout += data));
      if (found) resolve(found[1]);
    }),
  );
  return { url, ended: once(child, 'close').then(([code]) => ({ code, ...output })) };
}
