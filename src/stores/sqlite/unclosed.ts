import type { StoreFile } from './file.ts';

const unclosed = new Set<() => void>();
const collected = new FinalizationRegistry<() => void>((close) => close());
const closeAll = (): void => unclosed.forEach((close) => close());

/**
 * Gives the function that closes `file`, and calls it if the host hasn't by the time `user` is garbage or the process
 * exits. Our locks would otherwise outlast the connection, and keep SQLite from folding the log into the file.
 */
export function closerOf(file: StoreFile, user: object): () => void {
  const close = (): void => {
    if (!unclosed.delete(close)) return;
    if (unclosed.size === 0) process.off('exit', closeAll);
    collected.unregister(close);
    file.close();
  };
  if (unclosed.size === 0) process.on('exit', closeAll);
  unclosed.add(close);
  collected.register(user, close, close);
  return close;
}
