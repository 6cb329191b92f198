import { expect, test } from 'vitest';
import { compile } from '../compile.ts';

test("types flow from a tool's schema to its functions, and from an output schema to the result", () => {
  expect(compile(['test/types/inference.ts'])).toBe('');
});
