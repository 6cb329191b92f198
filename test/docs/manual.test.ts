import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { compile } from '../compile.ts';

const manual = readdirSync('docs', { recursive: true }).flatMap((name) =>
  name.endsWith('.md') ? join('docs', name) : [],
);
const pages = ['README.md', 'CHANGELOG.md', ...manual].map((path) => ({ path, text: readFileSync(path, 'utf8') }));

test('every code sample compiles', () => {
  const folder = '.cache/samples';
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder, { recursive: true });
  const files = pages.flatMap(({ path, text }) =>
    [...text.matchAll(/^```ts\n([^]*?)^```$/gm)].map(([, code], index) => {
      const file = join(folder, `${path.replace(/\W/g, '-')}-${index + 1}.ts`);
      writeFileSync(file, `${code}\nexport {};\n`);
      return file;
    }),
  );
  expect(files.length).toBeGreaterThan(10);
  expect(compile(files)).toBe('');
});

test('every link leads to a file, and to a heading if it names one', () => {
  const anchorsOf = (path) =>
    [...readFileSync(path, 'utf8').matchAll(/^#+ (.*)/gm)].map(([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .replaceAll(' ', '-'),
    );
  const broken = pages.flatMap(({ path, text }) =>
    [...text.replace(/^```[^]*?^```$/gm, '').matchAll(/]\((?!https?:)([^)#]*)(?:#([^)]+))?\)/g)].flatMap(
      ([link, file, anchor]) => {
        const target = file ? join(dirname(path), file) : path;
        return existsSync(target) && (!anchor || anchorsOf(target).includes(anchor)) ? [] : `${path}: ${link}`;
      },
    ),
  );
  expect(broken).toEqual([]);
});

test('the README lists every page', () => {
  expect(manual.filter((path) => !pages[0].text.includes(`(${path})`))).toEqual([]);
});
