import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';

const PLAYER = fileURLToPath(new URL('player.mjs', import.meta.url));

/** Starts player.mjs, and resolves once it has loaded. `fileBlocks` limits the size of its files, as a full disk does. */
export async function startPlayer({ fileBlocks = 'unlimited' } = {}) {
  const command = ['-c', `ulimit -f ${fileBlocks} && exec "$@"`, 'sh', process.execPath, PLAYER];
  const child = spawn('sh', command, { stdio: ['ignore', 'inherit', 'inherit', 'ipc'] });
  const ended = once(child, 'exit').then(([code, signal]) => signal ?? `exit ${code}`);
  const answer = () => Promise.race([once(child, 'message').then(([message]) => message), ended]);
  const greeting = await answer();
  if (greeting !== 'ready') throw new Error(`The player did not start (${greeting}). Has \`npm run build\` been run?`);
  return {
    /** Resolves to the turns' outcomes, or to how the process ended. */
    play: (job) => (child.send(job), answer()),
    kill: () => (child.kill('SIGKILL'), ended),
  };
}
