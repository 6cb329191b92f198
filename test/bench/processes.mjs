import { fork } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const scratch = mkdtempSync(join(tmpdir(), 'turnwright-bench-'));
process.on('exit', () => rmSync(scratch, { recursive: true, force: true }));
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1));

/** Nothing is inherited, so no key, proxy or exporter of the user's reaches a loop. */
const env = {
  HOME: scratch,
  TMPDIR: scratch,
  NODE_ENV: 'production',
  DO_NOT_TRACK: '1',
  OTEL_SDK_DISABLED: 'true',
  ANTHROPIC_OPEN_TELEMETRY: 'false',
  LANGSMITH_TRACING: 'false',
  OPENAI_AGENTS_DISABLE_TRACING: '1',
};

/** Starts one of this folder's programs with `job`. `reply` rejects if the program ends first. */
export function start(file, job = {}, flags = []) {
  const child = fork(new URL(file, import.meta.url), [JSON.stringify(job)], {
    env,
    execArgv: ['--import', new URL('loopback-only.mjs', import.meta.url).href, ...flags],
    stdio: ['ignore', 'ignore', 'inherit', 'ipc'],
  });
  const exited = once(child, 'exit');
  const reply = () =>
    Promise.race([
      once(child, 'message').then(([message]) => message),
      exited.then(() => Promise.reject(new Error(`${file} failed on ${JSON.stringify(job)}`))),
    ]);
  return {
    reply,
    ask() {
      child.send('run');
      return reply();
    },
    async end() {
      if (child.connected) child.disconnect();
      await exited;
    },
  };
}

/** The one reply of a fresh process. */
export async function replyOf(...program) {
  const child = start(...program);
  return child.reply().finally(() => child.end());
}

/** Runs `use` beside a fresh server. It is given a function from a workload to that workload's base URL. */
export async function withServer(use) {
  const server = start('server.mjs');
  try {
    const port = await server.reply();
    return await use(
      (workload) => `http://127.0.0.1:${port}/${Buffer.from(JSON.stringify(workload)).toString('base64url')}`,
    );
  } finally {
    await server.end();
  }
}

/** What a function of probes/ returns, in a fresh process that can call `gc()`. */
export const probe = (file, name, job) => replyOf('probe.mjs', { file, name, ...job }, ['--expose-gc']);
