import { spawnSync } from 'node:child_process';

const STRICT = '--noEmit --strict --skipLibCheck --module nodenext --target es2023 --types node --ignoreConfig';

/** Type-checks files against the built package, as a user's project would, and returns the compiler's complaints. */
export function compile(files) {
  const tsc = ['node_modules/typescript/bin/tsc', '--pretty', 'false', ...STRICT.split(' '), ...files];
  const { status, stdout, stderr } = spawnSync(process.execPath, tsc, { encoding: 'utf8' });
  return status === 0 ? '' : `exit ${status}\n${stdout}${stderr}`;
}
