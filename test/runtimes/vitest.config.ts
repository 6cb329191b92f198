import { defineConfig } from 'vitest/config';
import base from '../../vitest.config.ts';

// These files don't end in `.test.ts`, so `npm test` needs no other runtime.
export default defineConfig({
  resolve: base.resolve,
  test: { include: ['test/runtimes/*.runtime.ts'], testTimeout: 60_000, hookTimeout: 120_000 },
});
