import { createRequire } from 'node:module';
import type { Writable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  Client,
  SdkHttpError,
  StreamableHTTPClientTransport,
  UnsupportedProtocolVersionError,
} from '@modelcontextprotocol/client';
import type { CallToolResult, Tool as ListedTool, Transport } from '@modelcontextprotocol/client';
import { LONGEST_DELAY_MS } from '../clock.ts';
import type { JsonObject } from '../messages/json.ts';
import { clip, messageOf, quote } from '../messages/quote.ts';
import type { ServerSettings } from './config.ts';
import { OVER_THE_LIMIT, overHttp, overStdio } from './transports.ts';

const { version } = createRequire(import.meta.url)('turnwright/package.json') as { version: string };

const MOST_PAGES = 1000;
const STDERR_KEPT = 8000;
const STDERR_SHOWN = 1000;
/** How long an HTTP server gets to hear that its session is over. */
const GOODBYE_MS = 2000;

export interface ConnectionOptions {
  connectTimeoutMs: number;
  stderr?: Pick<Writable, 'write'>;
}

/** One server. If it exits or forgets its session, the next call connects again. Its errors hold none of its keys. */
export class Connection {
  readonly server: ServerSettings;
  readonly #options: ConnectionOptions;
  readonly #closing = new AbortController();
  readonly #inFlight = new Set<Promise<unknown>>();
  #session: Promise<Client> | undefined;
  #stderr = '';
  /** A message that is too large only closes its connection or stream, so its call has to be told why. */
  #oversized = 0;

  constructor(server: ServerSettings, options: ConnectionOptions) {
    this.server = server;
    this.#options = options;
  }

  async list(): Promise<ListedTool[]> {
    try {
      const client = await this.#connected();
      return (await client.listTools(undefined, { timeout: this.#options.connectTimeoutMs })).tools;
    } catch (error) {
      const wrote = this.server.mask(this.#stderr).trim().slice(-STDERR_SHOWN);
      const stderr = wrote && ` It wrote: ${quote(wrote, STDERR_SHOWN)}`;
      throw new Error(`connectMcp: ${this.server.name}: could not connect: ${this.#describe(error)}.${stderr}`);
    }
  }

  /** Aborting `signal` tells the server to cancel. The engine keeps the time. */
  async call(tool: ListedTool, input: JsonObject, signal: AbortSignal): Promise<CallToolResult> {
    const send = (client: Client): Promise<CallToolResult> => {
      const options = { signal, timeout: LONGEST_DELAY_MS, toolDefinition: tool };
      const result = client.callTool({ name: tool.name, arguments: input }, options);
      this.#inFlight.add(result);
      return result.finally(() => this.#inFlight.delete(result));
    };
    const oversized = this.#oversized;
    try {
      const session = this.#connected();
      const client = await session;
      const sessionId = client.transport?.sessionId;
      return await send(client).catch(async (error: unknown) => {
        // This is how a server says that it doesn't know the session, so the call has not run.
        if (!(error instanceof SdkHttpError && error.status === 404 && sessionId)) throw error;
        this.#forget(session);
        // The session's other calls are about to hear the same.
        void Promise.allSettled(this.#inFlight).then(() => client.close());
        return send(await this.#connected());
      });
    } catch (error) {
      throw new Error(
        this.#oversized > oversized ? `a message from its server ${OVER_THE_LIMIT}` : this.#describe(error),
      );
    }
  }

  async close(): Promise<void> {
    this.#closing.abort();
    const client = await this.#session?.catch(() => undefined);
    if (client?.transport instanceof StreamableHTTPClientTransport) {
      await Promise.race([client.transport.terminateSession().catch(() => {}), sleep(GOODBYE_MS, 0, { ref: false })]);
    }
    await client?.close();
  }

  #connected(): Promise<Client> {
    if (this.#closing.signal.aborted) throw new Error('the connection to its MCP server has been closed');
    if (this.#session) return this.#session;
    // Asking a program which revision it speaks means starting it twice, so that waits until it turns the older down.
    const session = this.#connect('url' in this.server.address ? 'auto' : 'legacy').catch((error: unknown) => {
      if (error instanceof UnsupportedProtocolVersionError) return this.#connect('auto');
      throw error;
    });
    const forget = (): void => this.#forget(session);
    session.then((client) => (client.onclose = forget), forget);
    return (this.#session = session);
  }

  #forget(session: Promise<Client>): void {
    if (this.#session === session) this.#session = undefined;
  }

  async #connect(mode: 'auto' | 'legacy'): Promise<Client> {
    const client = new Client(
      { name: 'turnwright', version },
      { versionNegotiation: { mode }, listMaxPages: MOST_PAGES, logger: {} },
    );
    client.onerror = ({ message }) => {
      if (message.includes(OVER_THE_LIMIT)) this.#oversized++;
    };
    const transport = this.#transport();
    try {
      await client.connect(transport, { timeout: this.#options.connectTimeoutMs, signal: this.#closing.signal });
      return client;
    } catch (error) {
      await transport.close();
      throw error;
    }
  }

  #transport(): Transport {
    const { address } = this.server;
    if ('url' in address) return overHttp(address);
    return overStdio(address, (text) => {
      this.#stderr = (this.#stderr + text).slice(-STDERR_KEPT);
      this.#options.stderr?.write(text);
    });
  }

  #describe(error: unknown): string {
    const status = error instanceof SdkHttpError ? `HTTP ${error.status}: ` : '';
    let cause = error;
    while (cause instanceof Error && cause.cause instanceof Error) cause = cause.cause;
    const said = status + messageOf(error) + (cause === error ? '' : ` (${messageOf(cause)})`);
    return clip(this.server.mask(said), 2000).replace(/\p{Cc}+/gu, ' ');
  }
}
