import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { get } from 'node:http';
import { expect, onTestFinished, test } from 'vitest';
import { newPath } from '../stores/fixtures.ts';
import { user } from '../ui/site.ts';

test('the web example runs with no key, serves only its own page, and exits cleanly at a deploy', async () => {
  const child = spawn(process.execPath, ['docs/examples/web-server.mjs', newPath()], { env: { PORT: '0' } });
  onTestFinished(() => child.kill('SIGKILL'));
  const url = new URL(String(await once(child.stdout, 'data')));
  const text = async (path, init) => (await fetch(new URL(path, url), init)).text();
  const body = JSON.stringify({ id: 'c', messages: [user('A refund, please.')] });
  const post = (origin) =>
    text('api/chat', { method: 'POST', body, headers: { origin, 'content-type': 'application/json' } });

  expect(url.hostname).toBe('localhost');
  expect(await text('')).toContain('<title>Chat</title>');
  expect(await text('page.js')).toContain('Needs your approval');
  expect(await post('http://localhost:1')).toBe('Only this page may ask.');
  const [renamed] = await once(get(url, { headers: { host: 'other.invalid' } }), 'response');
  expect(renamed.resume().statusCode).toBe(403);
  expect(await text('api/threads')).toBe('[]');
  expect(await post(url.origin)).toContain('tool-approval-request');
  expect(JSON.parse(await text('api/threads'))).toEqual([{ id: 'c', title: 'A refund, please.' }]);
  child.kill('SIGTERM');
  expect(await once(child, 'exit')).toEqual([0, null]);
});
