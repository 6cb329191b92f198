import { spawnSync } from 'node:child_process';
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';

const pages = readdirSync('docs/guide')
  .toSorted()
  .map((name) => ({ name, text: readFileSync(join('docs/guide', name), 'utf8') }));
const filesOf = (text) => [...text.matchAll(/^```js\n\/\/ (\S+)\n([^]*?)^```$/gm)];

// One folder holds every page's files, as a reader's does.
const cwd = '.cache/guide';
beforeAll(() => {
  rmSync(cwd, { recursive: true, force: true });
  mkdirSync(cwd, { recursive: true });
  for (const [, name, code] of pages.flatMap(({ text }) => filesOf(text))) writeFileSync(join(cwd, name), code);
});

test.each(pages)('the programs of $name print what it says they do', { timeout: 120_000 }, ({ text }) => {
  const runs = [...text.matchAll(/^\$ node (.*)\n([^]*?)(?=^\$ |^```$)/gm)];
  expect(runs).not.toEqual([]);
  for (const [, command, printed] of runs) {
    // The shell keeps the logger's lines in their place among the others.
    expect(spawnSync(`"${process.execPath}" ${command} 2>&1`, { cwd, shell: true, encoding: 'utf8' }).stdout).toBe(
      printed,
    );
  }
});

test('each page ends with a link to the next', () => {
  for (const [index, { name }] of pages.slice(1).entries())
    expect(pages[index].text.endsWith(`](${name})\n`)).toBe(true);
});
