// Takes a place in the line of `main`, in a process or a worker thread of its own, and then does as it is told.
import { parentPort, workerData } from 'node:worker_threads';

const { kind, args, place } = workerData ?? JSON.parse(process.argv[2]);
const store = (await import(`turnwright/${kind}`))[`${kind}Store`](...args);
await store.line.join('main', place);

const port = parentPort ?? process;
const say = (message) => (parentPort ? parentPort.postMessage(message) : process.send(message));
const orders = {
  /** Never returns to the event loop. */
  freeze: () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0),
  /** Leaves the store open, with nothing that ought to keep the process alive. */
  end() {
    store.line.watch('main', () => {})();
    store.mailbox.follow('box', 0, () => {})();
    process.disconnect();
  },
  /** Leaves only a follower to keep the process alive, until its first item. */
  follow() {
    process.channel.unref();
    const stop = store.mailbox.follow('box', 0, (body) => (stop(), (process.exitCode = body)));
  },
};
port.on('message', (order) => {
  say('obeying');
  orders[order]();
});
say('joined');
