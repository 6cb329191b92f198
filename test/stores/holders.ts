import { fork } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import { expect, onTestFinished, test } from 'vitest';

const HOLDER = new URL('holder.mjs', import.meta.url);

/** Less than a lease, so only a death that is noticed at once passes. */
const SOON = { timeout: 15_000 };

/** Another process, which holds `place` in the line of `main` in the store that `kind` and `args` open. */
export async function holder({ kind, args }, place = 'held', env = process.env) {
  const child = fork(HOLDER, [JSON.stringify({ kind, args, place })], { execArgv: [], env });
  const ended = once(child, 'exit');
  onTestFinished(() => void child.kill('SIGKILL'));
  await once(child, 'message');
  return {
    ended,
    order: (order) => (child.send(order), once(child, 'message')),
    kill: () => (child.kill('SIGKILL'), ended),
  };
}

/** The line of `main` as a watcher last found it. */
export function watched({ line }) {
  let places;
  const look = () => void line.places('main').then((found) => (places = found), String);
  onTestFinished(line.watch('main', look));
  look();
  return () => places;
}

/** The tests of places that others hold. `newStore` gives `{ kind, args, open }` for an empty store. */
export function testHolders(newStore) {
  test('the place of a process that stands still lasts, and goes at once when it is killed', async () => {
    const where = newStore();
    const other = await holder(where);
    await other.order('freeze');
    const store = where.open();
    expect(await store.line.join('main', 'mine')).toEqual({ places: ['held', 'mine'] });
    const places = watched(store);
    await expect.poll(places, SOON).toEqual(['held', 'mine']);
    await other.kill();
    await expect.poll(places, SOON).toEqual(['mine']);
  });

  test('a dead process makes nobody wait, and is not displaced', async () => {
    const where = newStore();
    const { line } = where.open();
    for (const ifBusy of ['wait', 'reject', 'takeOver']) {
      await (await holder(where)).kill();
      expect(await line.join('main', 'mine', { ifBusy })).toEqual({ places: ['mine'] });
      await line.leave('main', 'mine');
    }
  });

  test('the place of a worker thread goes with the thread', async () => {
    const { kind, args, open } = newStore();
    const worker = new Worker(HOLDER, { workerData: { kind, args, place: 'held' }, execArgv: [] });
    await once(worker, 'message');
    const { line } = open();
    expect(await line.places('main')).toEqual(['held']);
    await worker.terminate();
    await expect.poll(() => line.places('main'), SOON).toEqual([]);
  });

  test('closing a store gives up its places, and no others', async () => {
    const { open } = newStore();
    const [closing, staying] = [open(), open()];
    await closing.line.join('main', 'closing');
    await staying.line.join('main', 'staying');
    await closing.close();
    expect(await staying.line.places('main')).toEqual(['staying']);
  });

  test('of processes that join at once, each has a place', async () => {
    const where = newStore();
    await Promise.all(['a', 'b', 'c'].map((place) => holder(where, place)));
    expect((await where.open().line.places('main')).sort()).toEqual(['a', 'b', 'c']);
  });

  test('of stores that join at once unless it is busy, one gets in', async () => {
    const { open } = newStore();
    const stores = [open(), open(), open(), open()];
    for (const name of Array.from({ length: 20 }, () => randomUUID())) {
      const joins = await Promise.all(
        stores.map(({ line }, index) => line.join(name, `${index}`, { ifBusy: 'reject' })),
      );
      expect(new Set(joins.flatMap(({ places }) => places)).size).toBe(1);
    }
  });

  test('only a follower or a watcher keeps a process alive', async () => {
    const where = newStore();
    const [idle, following] = [await holder(where, 'idle'), await holder(where, 'following')];
    await following.order('follow');
    await idle.order('end');
    expect(await idle.ended).toEqual([0, null]);
    const store = where.open();
    expect(await store.line.places('main')).toEqual(['following']);
    await store.mailbox.post([{ id: randomUUID(), box: 'box', body: 7, keepMs: 60_000 }]);
    expect(await following.ended).toEqual([7, null]);
  });
}
