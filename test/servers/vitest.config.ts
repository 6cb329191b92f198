import { defineConfig } from 'vitest/config';
import base from '../../vitest.config.ts';

// These files don't end in `.test.ts`, so `npm test` never picks them up.
export default defineConfig({
  resolve: base.resolve,
  test: {
    include: ['test/servers/*.servers.ts'],
    fileParallelism: false,
    testTimeout: 120_000,
    onConsoleLog: (log) => !log.startsWith('[tool-boundary]'),
    hookTimeout: 180_000,
  },
});
