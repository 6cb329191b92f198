import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { expect, inject, onTestFinished, test } from 'vitest';
import { move } from '../harness.ts';
import { standIn } from '../stand-in/start.ts';
import { newPath } from '../stores/fixtures.ts';
import { databaseUrl } from './fixtures.ts';

const EXAMPLE = 'docs/examples/temporal';

test.each(['worker.mjs', 'send.mjs'])('the page shows %s as it is', (file) => {
  expect(readFileSync('docs/reference/temporal.md', 'utf8')).toContain(readFileSync(join(EXAMPLE, file), 'utf8'));
});

test("the docs' example runs on two workers, and every process ends by itself", async () => {
  const cwd = dirname(newPath());
  cpSync(EXAMPLE, cwd, { recursive: true });
  mkdirSync(join(cwd, 'node_modules'));
  const packages = {
    turnwright: '.',
    zod: 'node_modules/zod',
    '@temporalio': 'test/services/temporal-worker/node_modules/@temporalio',
  };
  for (const [name, path] of Object.entries(packages)) symlinkSync(resolve(path), join(cwd, 'node_modules', name));
  const api = await standIn({ blocks: ['Moving. ', move(20)] });
  const env = {
    DATABASE_URL: databaseUrl,
    TEMPORAL_ADDRESS: inject('temporalAddress'),
    ANTHROPIC_BASE_URL: api.url,
    ANTHROPIC_API_KEY: 'test-key-0123456789',
  };

  const workers = [1, 2].map(() => {
    const child = spawn(process.execPath, ['worker.mjs'], { cwd, env, stdio: ['ignore', 'ignore', 'pipe'] });
    onTestFinished(() => void child.kill('SIGKILL'));
    const worker = { child, ended: once(child, 'exit'), log: '' };
    child.stderr.on('data', (text) => (worker.log += text));
    return worker;
  });
  for (const worker of workers) await expect.poll(() => worker.log).toContain('RUNNING');
  const { stdout } = await promisify(execFile)(process.execPath, ['send.mjs'], { cwd, env, timeout: 120_000 });
  expect(stdout).toBe('Moving. Done.\ncompleted after 2 rounds\n');
  expect(JSON.stringify(api.requests[1].body)).toContain('moved 20');
  for (const { child } of workers) child.kill('SIGINT');
  for (const { ended } of workers) expect(await ended).toEqual([0, null]);
});
