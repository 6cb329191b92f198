// Loaded before every measured process, so that no loop can reach anything but this machine.
import { Socket } from 'node:net';

Socket.prototype.connect = new Proxy(Reflect.get(Socket.prototype, 'connect'), {
  apply(connect, socket, given) {
    const [target, second] = given.flat();
    const host = typeof target === 'object' ? target.host : second;
    if (host !== '127.0.0.1') throw new Error(`The benchmark connects to 127.0.0.1 only, not to ${host}`);
    return Reflect.apply(connect, socket, given);
  },
});
