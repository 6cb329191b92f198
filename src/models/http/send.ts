import { isNode } from '../../platform/runtime.ts';
import { sendByFetch } from './by-fetch.ts';
import { sendByNode } from './by-node.ts';
import { setupError } from './errors.ts';
import { isRoutedOnlyForFetch } from './node-settings.ts';
import { poolFor } from './pool-switch.ts';
import type { Transport } from './transport.ts';

const FRAMING_HEADERS = ['content-length', 'transfer-encoding', 'expect', 'upgrade', 'keep-alive'];

/** Node's `fetch` costs several times the CPU of its `node:http`. In other runtimes `fetch` is the native client. */
export const send: Transport = (endpoint, body, receiver) => {
  try {
    const framing = !endpoint.fetch && FRAMING_HEADERS.find((name) => name in endpoint.headers);
    if (framing) throw new Error(`the ${framing} header can't be set through headers`);
    if (endpoint.fetch || !isNode || isRoutedOnlyForFetch(endpoint.url)) sendByFetch(endpoint, body, receiver);
    else (poolFor(endpoint.url) ?? sendByNode)(endpoint, body, receiver, send);
  } catch (error) {
    // Whatever the network does, it does later.
    receiver.lost(setupError(error));
  }
};
