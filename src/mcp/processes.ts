import { execFile } from 'node:child_process';
import { promisify } from 'node:util';

/** A process's children, theirs, and so on. Where there is no `ps`, none are found. */
export async function descendantsOf(root: number): Promise<number[]> {
  const { stdout } = await promisify(execFile)('ps', ['-A', '-o', 'pid=', '-o', 'ppid=']).catch(() => ({ stdout: '' }));
  const rows = [...stdout.matchAll(/(\d+) +(\d+)/g)];
  const family = new Set([root]);
  for (const member of family)
    for (const [, pid, parent] of rows) if (Number(parent) === member) family.add(Number(pid));
  return [...family].slice(1);
}

export function signalEach(pids: readonly number[], signal: NodeJS.Signals): void {
  for (const pid of pids) {
    try {
      process.kill(pid, signal);
    } catch {
      // It has ended already.
    }
  }
}
