import { spawnSync } from 'node:child_process';
import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';

test('the programs of the quick start print what it says they do', () => {
  const page = readFileSync('docs/quick-start.md', 'utf8');
  const cwd = '.cache/quick-start';
  rmSync(cwd, { recursive: true, force: true });
  mkdirSync(cwd, { recursive: true });
  for (const [, name, code] of page.matchAll(/^```js\n\/\/ (\S+)\n([^]*?)^```$/gm))
    writeFileSync(join(cwd, name), code);

  const runs = [...page.matchAll(/^\$ node (.*)\n([^]*?)(?=^\$ |^```$)/gm)];
  expect(runs).toHaveLength(3);
  for (const [, command, printed] of runs) {
    const { stdout, stderr } = spawnSync(process.execPath, command.split(' '), { cwd, encoding: 'utf8' });
    expect(stdout + stderr).toBe(printed);
  }
});
