import { build } from 'rolldown';
import manifest from './package.json' with { type: 'json' };

const built = [
  ...Object.values({ ...manifest.exports, ...manifest.imports, ...manifest.bin }).filter((path) =>
    path.endsWith('.js'),
  ),
  'dist/src/temporal/workflow.js',
  'dist/src/inspect/page/main.js',
  // For the scanner's benchmark.
  'dist/src/messages/xml/read.js',
];
const names = built.map((path) => path.replace(/^(\.\/)?dist\/|\.js$/g, ''));

// Node spends a third of a millisecond on each module that it loads, so the source's small files are joined.
// Dependencies stay outside, and nothing is minified. TypeScript writes the declarations.
await build({
  input: Object.fromEntries(names.map((name) => [name, `./${name}.ts`])),
  external: /^[^./]/,
  platform: 'node',
  output: { dir: 'dist', cleanDir: true, chunkFileNames: 'chunks/[name].js' },
});
