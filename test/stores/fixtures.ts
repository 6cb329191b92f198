import { spawn, spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, readdirSync, readFileSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import Database from 'libsql';
import { sqliteStore } from 'turnwright/sqlite';
import { onTestFinished } from 'vitest';

const JOBS = fileURLToPath(new URL('jobs.mjs', import.meta.url));

/** A path in an empty folder that lasts for one test. */
export function newPath(name = 'agent.db') {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), 'turnwright-')));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return join(folder, name);
}

export function open(path, options?) {
  const store = sqliteStore(path, options);
  onTestFinished(() => store.close());
  return store;
}

/** A store whose watchers and followers hear only what another connection finds, as those of another process do. */
export const heardThrough = (store, other) => ({
  ...store,
  line: { ...store.line, watch: other.line.watch },
  mailbox: { ...store.mailbox, follow: other.mailbox.follow },
  close: () => Promise.all([store.close(), other.close()]),
});

export const said = (text) => ({ role: 'user', kind: 'input', content: [{ type: 'text', text }] });

export const textsIn = async (store, name = 'main') =>
  (await store.history(name)).map(({ content }) => content[0].text);

export async function append(store, text, name = 'main') {
  const { owner } = await store.claim(name);
  await store.write(name, { owner, serial: 1, messages: [said(text)] });
}

/** The path of a closed store whose conversation `main` holds one message, `first`. */
export async function newStoreFile() {
  const path = newPath();
  const store = sqliteStore(path);
  await append(store, 'first');
  await store.close();
  return path;
}

/** Runs SQL as another program would. The connection stays open until it is closed. */
export function outsider(path, sql) {
  const database = new Database(path);
  onTestFinished(() => void database.close());
  database.exec(sql);
  return database;
}

export const filesBeside = (path) => readdirSync(dirname(path)).sort();

/** The files beside `path` and their digests. The `-shm` file holds only locks and an index, which readers update. */
export function digestsBeside(path) {
  const digest = (name) =>
    createHash('sha256')
      .update(readFileSync(join(dirname(path), name)))
      .digest('hex');
  return filesBeside(path).map((name) => (name.endsWith('-shm') ? name : `${name} ${digest(name)}`));
}

/** Runs a job to its end while this thread stands still, as it may in the middle of a transaction. Gives its report. */
export const meanwhile = (job, ...args) =>
  JSON.parse(
    spawnSync(process.execPath, ['--expose-gc', JOBS, job, ...args], { encoding: 'utf8', timeout: 50_000 }).stdout ||
      'null',
  );

/** Starts a job of jobs.mjs in another process, which loads the built package. */
export function start(job, args, { fileBlocks = 'unlimited' } = {}) {
  const command = ['-c', `ulimit -f ${fileBlocks} && exec "$@"`, 'sh', process.execPath, JOBS, job, ...args];
  const child = spawn('sh', command, { stdio: ['pipe', 'pipe', 'inherit'] });
  const ended = once(child, 'close');
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  onTestFinished(() => void child.kill('SIGKILL'));
  return {
    tell: (line) => child.stdin.write(`${line}\n`),
    kill: () => child.kill('SIGKILL'),
    next: async () => JSON.parse((await lines.next()).value),
    /** All that it has yet to report, once it has ended. */
    async rest() {
      const reports = [];
      for await (const line of lines) reports.push(JSON.parse(line));
      await ended;
      return reports;
    },
  };
}
