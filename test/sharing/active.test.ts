import { describe } from 'vitest';
import { testActive } from './active.ts';
import { STORES } from './world.ts';

describe.each(Object.entries(STORES))('on the %s store', (_name, newStore) => {
  testActive(newStore);
});
