import { readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { API, ModuleKind, SymbolFlags } from 'typescript/sync';
import { afterAll, expect, test } from 'vitest';
import manifest from '../../package.json' with { type: 'json' };

const entries = Object.entries(manifest.exports)
  .filter(([, built]) => built.endsWith('.js'))
  .map(([subpath, built]) => ({
    from: `turnwright${subpath.slice(1)}`,
    source: resolve(built.replace('dist/', '').replace(/\.js$/, '.ts')),
  }));

// The compiler is asked, since types leave nothing behind at run time.
const compiler = new API({ cwd: process.cwd() });
afterAll(() => compiler.close());
const sources = entries.map(({ source }) => source);
const { checker } = compiler.createProgram(sources, { module: ModuleKind.NodeNext }).getProject();
const exported = entries.flatMap(({ from, source }) =>
  checker.getExportsOfModule(checker.getSymbolOfSourceFile(source)).map((symbol) => ({
    label: `${from}: ${symbol.name}`,
    symbol: symbol.flags & SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol,
  })),
);

const sections = new Map(
  readFileSync('docs/reference/api.md', 'utf8')
    .split(/^## /m)
    .map((section) => [section.split('\n')[0], section]),
);

/** The names in the first column of the table under a heading. */
const listed = (heading) => [...sections.get(heading).matchAll(/(?<=^\| [^|]*)`(\w+)[`(]/gm)].map(([, name]) => name);

test('the reference lists every exported name under its subpath, and no other', () => {
  const rows = [...sections.get('Exports').matchAll(/^\| \[?`(turnwright[^`]*)`[^|]*\|(.*)/gm)];
  const labels = rows.flatMap(([, from, names]) => names.match(/\w+/g).map((name) => `${from}: ${name}`));
  expect(labels.toSorted()).toEqual(exported.map(({ label }) => label).toSorted());
});

test.each([
  ['Options of createAgent', 'AgentOptions'],
  ['Members of an agent', 'Agent'],
  ['Members of a turn', 'Turn'],
])('"%s" in the reference lists exactly those of %s', (heading, type) => {
  const { symbol } = exported.find(({ label }) => label === `turnwright: ${type}`);
  const members = checker.getPropertiesOfType(checker.getDeclaredTypeOfSymbol(symbol)).map(({ name }) => name);
  expect(new Set(listed(heading))).toEqual(new Set(members.filter((name) => !name.includes('@asyncIterator'))));
});

test('every exported name has a doc comment', () => {
  const bare = exported.filter(({ symbol }) => !checker.getDocumentationCommentOfSymbol(symbol));
  expect(bare.map(({ label }) => label)).toEqual([]);
});
