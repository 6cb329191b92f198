import { defineConfig } from 'vitest/config';
import base from '../../vitest.config.ts';

// This file doesn't end in `.test.ts`, so `npm test` never picks it up. The hook may have a model to download.
export default defineConfig({
  resolve: base.resolve,
  test: {
    include: ['test/live/turns.live.ts'],
    testTimeout: 600_000,
    onConsoleLog: (log) => !log.startsWith('[tool-boundary]'),
    hookTimeout: 3_600_000,
  },
});
