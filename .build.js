import { rm, writeFile } from 'node:fs/promises';
import { build } from 'rolldown';
import manifest from './package.json' with { type: 'json' };

const sourceOf = (built) => built.replace(/^(\.\/)?dist\/(.*)\.js$/, './$2.ts');
const targetsOf = (field) => Object.values(field).flatMap((to) => (typeof to === 'string' ? to : targetsOf(to)));

const entries = [
  ...targetsOf({ ...manifest.exports, ...manifest.bin }).filter((path) => path.endsWith('.js')),
  // For the scanner's benchmark.
  'dist/src/messages/xml/read.js',
];

// Each of these runs on its own, or is chosen by the runtime, so it shares no file with the rest.
const loners = [...targetsOf(manifest.imports), 'dist/src/temporal/workflow.js', 'dist/src/inspect/page/main.js'];

const options = { external: /^[^./]/, platform: 'node' };

// Node spends a third of a millisecond on each module that it loads, so the source's small files are joined. A group
// takes what its files import too, unless an earlier one has it.
const groups = [
  { name: 'machines', test: /machines[\\/](turn|queue[\\/]queue)\.ts$/ },
  { name: 'core', test: /src[\\/](agent[\\/]|stores[\\/]memory\.ts|tools[\\/]built-in\.ts)/ },
  { name: 'http', test: /src[\\/]models[\\/]http[\\/]/ },
];

// Dependencies stay outside, and nothing is minified. TypeScript writes the declarations.
await build({
  ...options,
  input: Object.fromEntries(entries.map(sourceOf).map((source) => [source.slice(2, -3), source])),
  output: { dir: 'dist', cleanDir: true, chunkFileNames: 'chunks/[name].js', codeSplitting: { groups } },
});
for (const file of loners) await build({ ...options, input: sourceOf(file), output: { file } });

// The viewer's chart is laid out here, so that ELK is not shipped. Node 20 can't import TypeScript until it is built.
const layout = './dist/layout.js';
await build({ ...options, input: './src/inspect/page/layout/index.ts', output: { file: layout } });
const [{ layOut }, { turnMachine }] = await Promise.all([import(layout), import('turnwright/machines')]);
await rm(layout);
await writeFile('dist/src/inspect/page/diagram.json', JSON.stringify(await layOut(turnMachine)));
