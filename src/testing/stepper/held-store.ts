import { isShared } from '../../conversation/line.ts';
import type { SharedStore } from '../../stores/shared.ts';
import type { Store, Write } from '../../stores/store.ts';
import type { Edge } from './edge.ts';
import type { PausePoint } from './step-options.ts';

/** The rig's store as one process sees it: its writes can be held or failed, and after a crash nothing answers. */
export function heldStore(edge: Edge): Store {
  const { rig } = edge;
  let current: { write: Write; failures: number; landsAnyway: boolean; landed: boolean } | undefined;

  async function ask<Value>(operation: () => Promise<Value>): Promise<Value> {
    await edge.alive();
    return rig.job(operation).finally(() => edge.alive());
  }

  async function begin(write: Write): Promise<NonNullable<typeof current>> {
    const { state } = edge;
    edge.see({ type: 'write', write, state });
    await edge.alive();
    await rig.pause('write', state === 'boundary.ready' ? undefined : (state as PausePoint));
    await edge.alive();
    const [failure] = rig.failures.due('write');
    return { write, failures: failure?.times ?? 0, landsAnyway: failure?.landed ?? false, landed: false };
  }

  async function write(conversation: string, given: Write): Promise<void> {
    const isRetry = current?.write.owner === given.owner && current.write.serial === given.serial;
    const attempt = (current = isRetry && current ? current : await begin(given));
    const fails = attempt.failures-- > 0;
    try {
      if (!fails || attempt.landsAnyway) {
        await ask(async () => {
          await rig.store.write(conversation, given);
          // This is true even of a process that died meanwhile.
          if (!attempt.landed) rig.observe({ type: 'written', write: attempt.write }, edge.turn?.id, edge.child);
          attempt.landed = true;
        });
      }
      if (fails) throw new Error('The stepper failed this write');
    } catch (error) {
      edge.see({ type: 'writeFailed', write: attempt.write });
      throw error;
    }
    // At the boundary the journal already holds every result, so it is the acknowledgement that waits.
    if (edge.state === 'boundary.ready') await rig.pause('boundary.ready');
    await edge.alive();
  }

  function sharing(store: SharedStore): Omit<SharedStore, keyof Store> {
    const { line, mailbox } = store;
    return {
      times: (...args) => ask(() => store.times(...args)),
      delete: (...args) => ask(() => store.delete(...args)),
      line: {
        join: (name, place, options) =>
          ask(() => {
            edge.onCrash(() => rig.job(() => line.leave(name, place)));
            return line.join(name, place, options);
          }),
        leave: (...args) => ask(() => line.leave(...args)),
        places: (...args) => ask(() => line.places(...args)),
        watch: (...args) => untilCrash(line.watch(...args)),
      },
      mailbox: {
        post: (...args) => ask(() => mailbox.post(...args)),
        read: (...args) => ask(() => mailbox.read(...args)),
        discard: (...args) => ask(() => mailbox.discard(...args)),
        end: (...args) => ask(() => mailbox.end(...args)),
        follow: (...args) => untilCrash(mailbox.follow(...args)),
      },
    };
  }

  function untilCrash(stop: () => void): () => void {
    edge.onCrash(stop);
    return stop;
  }

  const { store } = rig;
  return {
    ...(isShared(store) && sharing(store)),
    write,
    claim: (...args) => ask(() => store.claim(...args)),
    history: (...args) => ask(() => store.history(...args)),
    peek: (...args) => ask(() => store.peek(...args)),
    attachment: (...args) => ask(() => store.attachment(...args)),
    audit: (...args) => ask(() => store.audit(...args)),
    conversations: (...args) => ask(() => store.conversations(...args)),
    async close() {},
  };
}
