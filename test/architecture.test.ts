import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import manifest from '../package.json' with { type: 'json' };

const files = ['src', 'machines'].flatMap((root) =>
  readdirSync(root, { recursive: true }).flatMap((name) => (name.endsWith('.ts') ? join(root, name) : [])),
);

/** Every import in the source. `to` is a path from the root, or the name of a package. */
const imports = files.flatMap((from) =>
  [
    ...readFileSync(from, 'utf8').matchAll(
      /^(?:import|export)( type)?\s[^;]*?['"]([^'"]+)['"];|\bimport\('([^']+)'\)/gm,
    ),
  ].flatMap(([statement, typeOnly, fixed, lazy]) => {
    const name = fixed ?? lazy;
    if (fixed && !/(from |^import )['"]/.test(statement)) return [];
    return { from, to: name.startsWith('.') ? join(dirname(from), name) : name, typeOnly: !!typeOnly, lazy: !!lazy };
  }),
);

/** The imports from one part of the source that lead anywhere but the allowed places. */
function strays(part, isAllowed) {
  const own = imports.filter(({ from }) => part.test(from));
  expect(own.length).toBeGreaterThan(0);
  return own
    .filter(({ from, to, typeOnly }) => !isAllowed(to, from, typeOnly))
    .map(({ from, to }) => `${from} → ${to}`);
}

const PURE = /^src\/(messages\/|speech\/|platform\/base64)/;
const SEAMS = /^src\/(options|clock|deferred|platform\/[\w-]+|models\/model|models\/model-error|stores\/store)\.ts$/;
const ADAPTER = /^src\/(models|stores)\/[^/]+\//;
const SUBPATH = /^src\/(code|mcp|otel|temporal|ui)\//;
const isPackage = (to) => !/^(src|machines)\//.test(to);

test('pure folders import only each other, and libraries that do no IO', () => {
  expect(strays(PURE, (to) => PURE.test(to) || ['image-meta', 'zod', 'fastest-levenshtein'].includes(to))).toEqual([]);
});

test('the machine imports only xstate and pure folders', () => {
  expect(strays(/^machines\//, (to) => to === 'xstate' || to.startsWith('machines/') || PURE.test(to))).toEqual([]);
});

test('tools know nothing of the driver or the machine', () => {
  expect(
    strays(/^src\/tools\//, (to) => isPackage(to) || to.startsWith('src/tools/') || PURE.test(to) || SEAMS.test(to)),
  ).toEqual([]);
});

test('the conversation knows no chart, no driver and no agent', () => {
  expect(strays(/^src\/conversation\//, (to) => !/^(xstate|machines\/|src\/(driver|agent)\/)/.test(to))).toEqual([]);
});

test('the driver takes only types from the agent', () => {
  expect(strays(/^src\/driver\//, (to, _from, typeOnly) => typeOnly || !to.startsWith('src/agent/'))).toEqual([]);
});

test('only the agent, and the remote side that hosts one, import the driver', () => {
  const others = /^src\/(?!(agent|driver|remote)\/|index\.ts)/;
  expect(strays(others, (to) => !to.startsWith('src/driver/'))).toEqual([]);
});

test('Temporal uses the engine through one file, and the engine knows nothing of Temporal', () => {
  const allowed = /^src\/(temporal\/|(remote\/index|options)\.ts)/;
  expect(strays(/^src\/temporal\//, (to) => isPackage(to) || allowed.test(to))).toEqual([]);
  expect(strays(/^src\/remote\//, (to) => !to.includes('temporal'))).toEqual([]);
});

test('no subpath imports another that speaks to something outside', () => {
  const isAllowed = (to, from) =>
    !ADAPTER.test(to) && (SUBPATH.exec(to) ?? SUBPATH.exec(from))[0] === SUBPATH.exec(from)[0];
  expect(strays(SUBPATH, isAllowed)).toEqual([]);
});

test('the driver knows adapters only by their interfaces', () => {
  expect(strays(/^src\/(agent|driver|conversation)\//, (to) => !ADAPTER.test(to))).toEqual([]);
});

test('adapters import the interfaces and shared plumbing, never the driver or each other', () => {
  const shared = /^src\/(models\/http\/|(models|stores)\/[^/]+\.ts$)/;
  const isAllowed = (to, from) =>
    (from.startsWith('src/models/ai-sdk/tool') && to.startsWith('src/tools/')) ||
    isPackage(to) ||
    PURE.test(to) ||
    SEAMS.test(to) ||
    shared.test(to) ||
    to.startsWith(ADAPTER.exec(from)[0]);
  expect(strays(ADAPTER, isAllowed)).toEqual([]);
});

test('an optional peer, or SQLite, is loaded only by the subpath that needs it', () => {
  const heavy = ['libsql', ...Object.keys(manifest.peerDependencies)];
  const loadedBy = (built) => {
    const reached = new Set([built.replace('./dist/', '').replace(/\.js$/, '.ts')]);
    for (const file of reached)
      for (const { from, to, typeOnly, lazy } of imports) if (from === file && !typeOnly && !lazy) reached.add(to);
    return heavy.filter((name) => [...reached].some((to) => to === name || to.startsWith(`${name}/`)));
  };
  const loads = Object.entries(manifest.exports).map(([subpath, built]) => [subpath, loadedBy(built).join()]);
  expect(Object.fromEntries(loads.filter(([, names]) => names))).toEqual({
    './sqlite': 'libsql',
    './code': 'quickjs-emscripten',
    './mcp': '@modelcontextprotocol/client',
    './otel': '@opentelemetry/api',
    './postgres': 'pg',
    './temporal': '@temporalio/activity',
  });
});
