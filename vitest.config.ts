import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';
import manifest from './package.json' with { type: 'json' };

// Tests import the package by its public names. Each one leads to the source of the file that it exports.
const alias = Object.entries(manifest.exports).map(([subpath, built]) => ({
  find: new RegExp(`^turnwright${subpath.slice(1)}$`),
  replacement: fileURLToPath(new URL(built.replace('dist/', '').replace(/\.js$/, '.ts'), import.meta.url)),
}));

export default defineConfig({
  resolve: { alias },
  test: { include: ['test/**/*.test.ts'], testTimeout: 60_000, maxWorkers: '100%' },
});
