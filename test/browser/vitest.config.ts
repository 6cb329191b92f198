import { defineConfig } from 'vitest/config';
import base from '../../vitest.config.ts';

// These files don't end in .test.ts, so `npm test` needs no browser.
export default defineConfig({
  ...base,
  test: { ...base.test, include: ['test/browser/*.browser.ts'], expect: { poll: { timeout: 20_000 } } },
});
