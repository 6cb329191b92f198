/** `#pool` outside Node, so that a bundler never meets undici. */
import type { Transport } from './transport.ts';

export const sendByPool: Transport | undefined = undefined;
