import { explore, invariants } from 'turnwright/testing';
import { expect, it } from 'vitest';
import { bookkeeping } from './bookkeeping.ts';
import { scenarios } from './scenarios.ts';

// For a longer search: COMBINATIONS=2000 SEED=7 npx vitest run test/model-based/explored
const { COMBINATIONS, SEED = 1 } = process.env;
const search = COMBINATIONS ? { faults: undefined, combinations: Number(COMBINATIONS) } : { combinations: 10 };

it.each(Object.entries(scenarios))(
  'keeps every promise whatever disturbs %s',
  async (_name, options) => {
    const { runs } = await explore({
      ...options,
      ...search,
      invariants: { ...invariants, ...bookkeeping },
      seed: Number(SEED),
    });
    expect(runs).toBeGreaterThan(search.combinations + 1);
  },
  600_000,
);
