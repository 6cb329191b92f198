import { rm, writeFile } from 'node:fs/promises';
import { build } from 'rolldown';
import manifest from './package.json' with { type: 'json' };

const built = [
  ...Object.values({ ...manifest.exports, ...manifest.imports, ...manifest.bin })
    .flatMap((target) => (typeof target === 'string' ? target : Object.values(target)))
    .filter((path) => path.endsWith('.js')),
  'dist/src/temporal/workflow.js',
  'dist/src/inspect/page/main.js',
  // For the scanner's benchmark.
  'dist/src/messages/xml/read.js',
];
const names = built.map((path) => path.replace(/^(\.\/)?dist\/|\.js$/g, ''));

const options = { external: /^[^./]/, platform: 'node' };

// Node spends a third of a millisecond on each module that it loads, so the source's small files are joined.
// Dependencies stay outside, and nothing is minified. TypeScript writes the declarations.
await build({
  ...options,
  input: Object.fromEntries(names.map((name) => [name, `./${name}.ts`])),
  output: { dir: 'dist', cleanDir: true, chunkFileNames: 'chunks/[name].js' },
});

// The viewer's chart is laid out here, so that ELK is not shipped. Node 20 can't import TypeScript until it is built.
const layout = './dist/layout.js';
await build({ ...options, input: './src/inspect/page/layout/index.ts', output: { file: layout } });
const [{ layOut }, { turnMachine }] = await Promise.all([import(layout), import('turnwright/machines')]);
await rm(layout);
await writeFile('dist/src/inspect/page/diagram.json', JSON.stringify(await layOut(turnMachine)));
