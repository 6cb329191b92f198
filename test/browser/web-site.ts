import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer, request } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, onTestFinished } from 'vitest';
import { standIn } from '../stand-in/start.ts';
import { launch } from './chromium.mjs';

const browser = await launch();
afterAll(() => browser.close());

/**
 * The web example as two processes on one SQLite file, behind a proxy that gives them requests in turn. The test fails
 * if the page throws, the provider refuses a request, or any response holds the word SECRET.
 */
export async function site(...scripts) {
  const api = await standIn(...scripts);
  const folder = mkdtempSync(join(tmpdir(), 'turnwright-web-'));
  writeFileSync(join(folder, 'log'), '');
  const children = [];
  /** Those that the proxy uses. */
  const pool = [];
  const [responses, faults, pages] = [[], [], []];

  async function start() {
    const child = spawn(process.execPath, ['test/browser/web-instance.mjs', folder, api.url]);
    const instance = { child, exited: once(child, 'exit'), stderr: '' };
    child.stderr.on('data', (text) => (instance.stderr += text));
    children.push(instance);
    const died = instance.exited.then(() => Promise.reject(new Error(instance.stderr)));
    const [url] = await Promise.race([once(child.stdout, 'data'), died]);
    pool.push(Object.assign(instance, { port: new URL(String(url)).port }));
  }

  let turn = 0;
  const proxy = createServer((incoming, outgoing) => {
    const { url: path, method, headers } = incoming;
    // The page's other requests don't count, or all of a chat's could fall to one instance.
    const to = pool[(path.startsWith('/api/chat') ? turn++ : 0) % pool.length];
    if (!to) return void outgoing.destroy();
    const seen = { path, pid: to.child.pid, body: '' };
    if (path.startsWith('/api/')) responses.push(seen);
    const upstream = request({ host: '127.0.0.1', port: to.port, path, method, headers }, (response) => {
      response.on('data', (bytes) => (seen.body += bytes)).on('error', () => outgoing.destroy());
      response.pipe(outgoing.writeHead(response.statusCode, response.headers));
    });
    incoming.pipe(upstream.on('error', () => outgoing.destroy()));
    outgoing.on('close', () => upstream.destroy());
  }).listen(0, '127.0.0.1');

  onTestFinished(async () => {
    await Promise.all(pages.map((page) => page.close()));
    proxy.close().closeAllConnections();
    await Promise.all(children.map(({ child, exited }) => (child.kill('SIGKILL'), exited)));
    rmSync(folder, { recursive: true });
    expect(faults).toEqual([]);
    expect(api.requests.flatMap(({ rejected }) => rejected ?? [])).toEqual([]);
    expect(responses.filter(({ body }) => body.includes('SECRET'))).toEqual([]);
    expect(new Set(responses.map(({ pid }) => pid)).size).toBeGreaterThan(1);
  });
  await Promise.all([start(), start()]);

  /** The pids of the processes that have logged this, once for each time. */
  const logged = (what) =>
    [...readFileSync(join(folder, 'log'), 'utf8').matchAll(new RegExp(`${what} (\\d+)`, 'g'))].map(([, pid]) =>
      Number(pid),
    );

  return {
    api,
    pool,
    start,
    logged,
    release: (file) => writeFileSync(join(folder, file), ''),
    /** Takes the process that is running the tool out of the pool, and signals it. */
    signalOwner: (signal) => {
      const [owner] = pool.splice(
        pool.findIndex(({ child }) => child.pid === logged('started')[0]),
        1,
      );
      owner.child.kill(signal);
      return owner.exited;
    },
    open: async (chatId = 'chat') => {
      const page = await browser.newPage();
      pages.push(page.on('pageerror', (error) => faults.push(error.message)));
      await page.goto(`http://localhost:${proxy.address().port}/#${chatId}`);
      return tabOf(page);
    },
  };
}

function tabOf(page) {
  const lines = () => page.locator('[role=log] :is(article > p, h2)').allTextContents();
  const idle = () => page.locator('[role=log][aria-busy=false]').waitFor();
  const click = (name) => page.getByRole('button', { name, exact: true }).last().click();
  const shows = (expected) => expect.poll(lines).toEqual(expected);
  return {
    page,
    click,
    shows,
    idle,
    send: async (text, button = 'Send') => {
      await page.getByLabel('Message').fill(text);
      await click(button);
    },
    /** It comes to rest showing these lines, and shows them again after a reload. */
    endsWith: async (expected) => {
      await shows(expected);
      await idle();
      expect(await lines()).toEqual(expected);
      await page.reload();
      await shows(expected);
      await idle();
    },
  };
}
