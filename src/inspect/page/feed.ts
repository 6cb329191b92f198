import type { Batch } from '../protocol.ts';

/** `unreachable` may pass. `refused` won't: a viewer that has been started again has another token. */
export type Trouble = 'unreachable' | 'refused';

const BETWEEN_BATCHES_MS = 40;
const RECONNECT_MS = { first: 1000, longest: 30_000 };

export async function get(path: string): Promise<Response> {
  const response = await fetch(path);
  if (!response.ok) throw new Error(await response.text(), { cause: response.status });
  return response;
}

export const getJson = async <Value>(path: string): Promise<Value> => (await (await get(path)).json()) as Value;

/** Pulls records for as long as the page is open and its token is taken. */
export async function pull(take: (batch: Batch | Trouble) => void): Promise<void> {
  let [place, seen, pause] = ['from=0&sweeps=0', '', 0];
  for (;;) {
    const batch = await getJson<Batch>(`records?${place}${seen}`).catch((error: Error) =>
      error.cause === 403 ? ('refused' as const) : ('unreachable' as const),
    );
    take(batch);
    if (batch === 'refused') return;
    if (batch === 'unreachable') {
      seen = '';
      pause = Math.min(Math.max(pause * 2, RECONNECT_MS.first), RECONNECT_MS.longest);
    } else {
      place = `from=${batch.next}&sweeps=${batch.sweeps}`;
      [seen, pause] = batch.more ? ['', 0] : [`&seen=${batch.revision}`, BETWEEN_BATCHES_MS];
    }
    if (pause > 0) await new Promise((resolve) => setTimeout(resolve, pause));
  }
}
