// What the tests run in other processes. Each job reports in lines of JSON.
import { once } from 'node:events';
import { existsSync, writeSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { setImmediate } from 'node:timers/promises';
import { Worker } from 'node:worker_threads';
import Database from 'libsql';
import { sqliteStore } from 'turnwright/sqlite';

const report = (value) => writeSync(1, `${JSON.stringify(value)}\n`);
const said = (text) => ({ role: 'user', kind: 'input', content: [{ type: 'text', text }] });

const jobs = {
  /** Writes until it is killed or a write fails. Every part of a write carries the history's new length. */
  async write(path, name, writes, size) {
    const store = sqliteStore(path, { lockTimeoutMs: 50_000 });
    const { owner, length } = await store.claim(name);
    for (let serial = 1; serial <= Number(writes); serial++) {
      const count = length + serial;
      const journal = [{ scope: 'round', fact: { count } }];
      const messages = [said(`${count}`.padEnd(Number(size)))];
      await store.write(name, { owner, serial, messages, clear: ['round'], journal, state: { count } });
      report(count);
    }
    await store.close();
  },

  /** Opens, writes and closes again and again, while another thread never stops opening and closing the files. */
  async writeWhileReading(path, name, visits) {
    const reading = `for (;;) for (const end of ['', '-wal', '-shm'])
      try { fs.closeSync(fs.openSync(${JSON.stringify(path)} + end)) } catch {}`;
    const reader = new Worker(`const fs = require('node:fs'); ${reading}`, { eval: true });
    await once(reader, 'online');
    for (let visit = 0; visit < Number(visits); visit++) await jobs.write(path, name, 10, 20_000);
    await reader.terminate();
  },

  /** Claims a conversation if that takes no waiting, and ends without closing the store. */
  async claimAtOnce(path) {
    report((await sqliteStore(path, { lockTimeoutMs: 0 }).claim('other')).owner);
  },

  /** Drops an open store, and reports once the collector has had it closed. */
  async abandon(path) {
    await sqliteStore(path).claim('main');
    while (existsSync(`${path}-wal`)) await setImmediate(globalThis.gc());
    report('closed');
  },

  /** Reads as another program would, and closes the file. */
  look(path) {
    new Database(path).exec('SELECT * FROM conversations');
  },

  /** Opens each path that it is told, claims the conversation and writes its owner number. */
  async race() {
    report('ready');
    for await (const path of createInterface(process.stdin)) {
      const store = sqliteStore(path, { lockTimeoutMs: 50_000 });
      const { owner } = await store.claim('main');
      const written = store.write('main', { owner, serial: 1, messages: [said(`${owner}`)] });
      const outcome = await written.then(() => 'written').catch(({ name }) => name);
      await store.close();
      report({ owner, outcome });
    }
  },

  /** Runs SQL as another program would, and dies with its log or journal still there. */
  crash(path, sql) {
    new Database(path).exec(sql);
    process.kill(process.pid, 'SIGKILL');
  },

  /** Reads as a user whom permissions bind. */
  async read(path, options) {
    if (process.getuid() === 0) process.setuid(65534);
    report((await sqliteStore(path, JSON.parse(options)).history('main')).length);
  },
};

const [job, ...args] = process.argv.slice(2);
try {
  await jobs[job](...args);
} catch ({ code, path, message }) {
  report({ code, path, message });
  process.exit(1);
}
