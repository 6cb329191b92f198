import type { Batch } from '../backlog.ts';

const BETWEEN_BATCHES_MS = 40;
const RECONNECT_MS = 2000;

export async function getJson<Value>(path: string): Promise<Value> {
  const response = await fetch(path);
  if (!response.ok) throw new Error(await response.text());
  return (await response.json()) as Value;
}

/** Pulls records for as long as the page is open. `undefined` means that the viewer can't be reached. */
export async function pull(take: (batch: Batch | undefined) => void): Promise<never> {
  for (let query = 'from=0'; ;) {
    const batch: Batch | undefined = await getJson<Batch>(`records?${query}`).catch(() => undefined);
    take(batch);
    if (batch) query = `from=${batch.from + batch.records.length}${batch.more ? '' : `&seen=${batch.revision}`}`;
    else query = query.replace(/&.*/, '');
    if (!batch?.more) await new Promise((resolve) => setTimeout(resolve, batch ? BETWEEN_BATCHES_MS : RECONNECT_MS));
  }
}
