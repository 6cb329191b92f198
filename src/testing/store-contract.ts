import type { SharedStore } from '../stores/shared.ts';
import type { Store } from '../stores/store.ts';
import { conversations } from './store-contract/conversations.ts';
import type { Cases } from './store-contract/fixtures.ts';
import { lines } from './store-contract/lines.ts';
import { mail } from './store-contract/mail.ts';
import { owners } from './store-contract/owners.ts';
import { values } from './store-contract/values.ts';
import { writes } from './store-contract/writes.ts';

/** One promise of the `Store` or `SharedStore` interface, as a test. */
export interface StoreContractCase {
  name: string;
  /** Rejects if the store breaks the promise. `makeStore` gives a store with nothing in it, which the case closes. */
  run(makeStore: () => Store | Promise<Store>): Promise<void>;
}

/** Every promise of a store, as cases that any test runner can run. Those of `SharedStore` skip a store with no `line`. */
export const storeContract: readonly StoreContractCase[] = [
  ...casesOf({ ...writes, ...owners, ...values }, (store) => store),
  ...casesOf({ ...conversations, ...lines, ...mail }, (store) =>
    'line' in store ? (store as SharedStore) : undefined,
  ),
];

function casesOf<Kind>(cases: Cases<Kind>, asKind: (store: Store) => Kind | undefined): StoreContractCase[] {
  return Object.entries(cases).map(([name, check]) => ({
    name,
    async run(makeStore) {
      const store = await makeStore();
      try {
        const subject = asKind(store);
        if (subject) await check(subject);
      } finally {
        await store.close();
      }
    },
  }));
}
