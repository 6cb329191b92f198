// How to start apps/ in each runtime. A host takes a stand-in's URL for each scenario, and gives their outcomes.
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer, request as forward } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { afterAll } from 'vitest';
import { launch } from '../browser/chromium.mjs';
import { build, bun, deno, workerd } from './programs/index.js';

/** No package can be found from here, so a bundle has only what it holds. */
export const scratch = mkdtempSync(join(tmpdir(), 'turnwright-runtimes-'));
afterAll(() => rmSync(scratch, { recursive: true }));

/** Nothing is inherited, so no key or proxy of the user's is. The rest turns off update checks and crash reports. */
const env = { HOME: scratch, NO_COLOR: '1', DO_NOT_TRACK: '1', DENO_NO_UPDATE_CHECK: '1' };

const app = (name) => fileURLToPath(new URL(`apps/${name}.mjs`, import.meta.url));

export async function bundle(name, file, options) {
  const outfile = join(scratch, file);
  const { warnings } = await build({ entryPoints: [app(name)], bundle: true, outfile, ...options });
  if (warnings.length > 0) throw new Error(warnings[0].text);
  return outfile;
}

export async function output(program, args, variables = {}) {
  return (await promisify(execFile)(program, args, { env: { ...env, ...variables }, timeout: 100_000 })).stdout;
}

const command =
  (program, ...args) =>
  async (urls, variables?) =>
    JSON.parse(await output(program, [...args, JSON.stringify(urls)], variables));

const nodeBundle = (format, file) => async (urls) =>
  command(process.execPath, await bundle('command', file, { platform: 'node', format, minify: true }))(urls);

const worker = (compatibility) => async (urls) => {
  await bundle('worker', 'worker.mjs', { format: 'esm', conditions: ['workerd', 'worker'] });
  const config = join(scratch, 'workerd.capnp');
  writeFileSync(
    config,
    `using Workerd = import "/workerd/workerd.capnp";
    const config :Workerd.Config = (
      services = [
        (name = "app", worker = (modules = [(name = "app", esModule = embed "worker.mjs")], ${compatibility})),
        (name = "internet", network = (allow = ["local"])),
      ],
      sockets = [(name = "http", address = "127.0.0.1:0", http = (), service = "app")],
    );`,
  );
  const child = spawn(workerd, ['serve', config, '--control-fd=3'], { env, stdio: ['ignore', 2, 2, 'pipe'] });
  const exited = once(child, 'exit');
  try {
    const failed = exited.then(() => Promise.reject(new Error('workerd did not start')));
    const [listening] = await Promise.race([once(child.stdio[3], 'data'), failed]);
    const outcomes = {};
    // A request for each, since a Worker may not use in one request what it opened in another.
    for (const [name, url] of Object.entries(urls)) {
      const request = { method: 'POST', body: JSON.stringify({ [name]: url }) };
      Object.assign(outcomes, await (await fetch(`http://127.0.0.1:${JSON.parse(listening).port}`, request)).json());
    }
    return outcomes;
  } finally {
    child.kill('SIGKILL');
    await exited;
  }
};

/** The page reaches each stand-in through its own origin, as it would reach a gateway. */
async function page(urls) {
  const script = await bundle('scenarios', 'page.js', { globalName: 'app' });
  const site = createServer((incoming, outgoing) => {
    const [, name, path] = /^\/(\w*)(.*)/.exec(incoming.url);
    if (!urls[name]) return void outgoing.setHeader('content-type', 'text/html').end('<title>App</title>');
    const { method, headers } = incoming;
    const onward = forward(urls[name] + path, { method, headers }, (answer) => {
      answer.on('error', () => outgoing.destroy()).pipe(outgoing.writeHead(answer.statusCode, answer.headers));
    });
    incoming.pipe(onward).on('error', () => outgoing.destroy());
    outgoing.on('close', () => onward.destroy());
  });
  await once(site.listen(0, '127.0.0.1'), 'listening');
  const origin = `http://127.0.0.1:${site.address().port}`;
  const browser = await launch();
  try {
    const tab = await browser.newPage();
    await tab.goto(origin);
    // These are missing from a page without TLS, and from Safari.
    await tab.evaluate('delete Crypto.prototype.randomUUID, delete ReadableStream.prototype[Symbol.asyncIterator]');
    await tab.addScriptTag({ path: script });
    const through = Object.fromEntries(Object.keys(urls).map((name) => [name, `${origin}/${name}`]));
    return await tab.evaluate((given) => globalThis.app.playAll(given), through);
  } finally {
    await browser.close();
    site.close().closeAllConnections();
  }
}

const DENO = ['run', '--no-lock', '--cached-only', '--allow-env'];

export const hosts = {
  'a Node ESM bundle': nodeBundle('esm', 'app.mjs'),
  'a Node CJS bundle': nodeBundle('cjs', 'app.cjs'),
  Bun: command(bun, '--no-install', '--no-env-file', app('command')),
  Deno: command(deno, ...DENO, '--allow-net=127.0.0.1', app('command')),
  'Deno without permission': command(deno, ...DENO, app('command')),
  workerd: worker('compatibilityDate = "2025-01-01"'),
  'workerd with Node compatibility': worker('compatibilityDate = "2026-06-01", compatibilityFlags = ["nodejs_compat"]'),
  Chromium: page,
};
