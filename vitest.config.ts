import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';
import manifest from './package.json' with { type: 'json' };

// Tests import the package by its public names. Each one leads to the source of the file that it exports.
const targets = {
  ...manifest.exports,
  '#pool': manifest.imports['#pool'].node,
  '#sha256': manifest.imports['#sha256'].node,
};
const alias = Object.entries(targets).map(([name, built]) => ({
  find: new RegExp(`^${name.replace(/^\./, 'turnwright')}$`),
  replacement: fileURLToPath(new URL(built.replace('dist/', '').replace(/\.js$/, '.ts'), import.meta.url)),
}));

export default defineConfig({
  resolve: { alias },
  test: { include: ['test/**/*.test.ts'], testTimeout: 60_000, maxWorkers: '100%' },
});
