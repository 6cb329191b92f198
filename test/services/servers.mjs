// Starts a throw-away Postgres, a PgBouncer and a Temporal dev server, on loopback only. The programs must be on the PATH.
import { execFileSync, spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { chownSync, mkdtempSync, openSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { Connection } from '@temporalio/client';
import pg from 'pg';

/** Postgres refuses to run as root. */
const NOBODY = process.getuid() === 0 ? { uid: 65534, gid: 65534 } : undefined;

export async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

async function connects(url) {
  const client = new pg.Client(url);
  await client.connect();
  return client.end().then(() => true);
}

/** Resolves to `{ databaseUrl, pooledUrl, temporalAddress, pids, stop }`. */
export async function startServers() {
  const folder = mkdtempSync(join(tmpdir(), 'turnwright-services-'));
  const running = [];
  async function stop() {
    await Promise.all(running.map(({ child, ended }) => (child.kill('SIGINT'), ended)));
    rmSync(folder, { recursive: true });
  }

  async function start(command, args, options, probe) {
    const log = join(folder, `${command}.log`);
    const output = openSync(log, 'w');
    const child = spawn(command, args, { ...options, cwd: folder, stdio: ['ignore', output, output] });
    await once(child, 'spawn');
    running.push({ child, ended: once(child, 'exit') });
    for (let tries = 0; tries < 600 && child.exitCode === null; tries++) {
      const ready = await probe().then(Boolean, () => false);
      if (ready) return child.pid;
      await setTimeout(100);
    }
    throw new Error(`${command} did not start:\n${readFileSync(log, 'utf8')}`);
  }

  async function startPostgres() {
    const [port, password] = [await freePort(), randomUUID()];
    if (NOBODY) chownSync(folder, NOBODY.uid, NOBODY.gid);
    writeFileSync(join(folder, 'password'), password);
    const init = '-D data -U turnwright --pwfile password --auth scram-sha-256 -E UTF8 --locale C --no-sync';
    execFileSync('initdb', init.split(' '), { ...NOBODY, cwd: folder, stdio: 'pipe' });
    const url = `postgres://turnwright:${password}@127.0.0.1:${port}/postgres`;
    const args = ['-D', 'data', '-h', '127.0.0.1', '-p', port, '-k', ''];
    return { url, pid: await start('postgres', args, NOBODY, () => connects(url)) };
  }

  async function startPgBouncer(databaseUrl) {
    const url = new URL(databaseUrl);
    const port = await freePort();
    const settings = `[databases]
      * = host=127.0.0.1 port=${url.port}
      [pgbouncer]
      listen_addr = 127.0.0.1
      listen_port = ${port}
      unix_socket_dir =
      pool_mode = transaction
      auth_type = scram-sha-256
      auth_file = users`;
    writeFileSync(join(folder, 'users'), `"${url.username}" "${url.password}"\n`);
    writeFileSync(join(folder, 'pgbouncer.ini'), settings.replaceAll(/^ +/gm, ''));
    url.port = port;
    await start('pgbouncer', ['pgbouncer.ini'], NOBODY, () => connects(url.href));
    return url.href;
  }

  async function startTemporal() {
    const port = await freePort();
    const address = `127.0.0.1:${port}`;
    const args = `server start-dev --headless --ip 127.0.0.1 --port ${port} --log-level error
      --dynamic-config-value frontend.enableServerVersionCheck=false`;
    const env = { ...process.env, TEMPORAL_VERSION_CHECK_DISABLED: '1' };
    const pid = await start('temporal', args.split(/\s+/), { env }, async () => {
      const connection = Connection.lazy({ address });
      return connection.workflowService.describeNamespace({ namespace: 'default' }).finally(() => connection.close());
    });
    return { address, pid };
  }

  try {
    const [postgres, temporal] = [await startPostgres(), await startTemporal()];
    const pooledUrl = await startPgBouncer(postgres.url);
    const pids = { postgres: postgres.pid, temporal: temporal.pid };
    return { databaseUrl: postgres.url, pooledUrl, temporalAddress: temporal.address, pids, stop };
  } catch (error) {
    await stop();
    if (error.code !== 'ENOENT') throw error;
    throw new Error(`${error.path} is not on the PATH. docs/reference/temporal.md says how to install it.`, {
      cause: error,
    });
  }
}
