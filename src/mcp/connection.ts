import { createRequire } from 'node:module';
import type { Writable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  Client,
  SdkHttpError,
  StreamableHTTPClientTransport,
  UnsupportedProtocolVersionError,
} from '@modelcontextprotocol/client';
import type { CallToolResult, Progress, Tool as ListedTool, Transport } from '@modelcontextprotocol/client';
import { LONGEST_DELAY_MS } from '../clock.ts';
import type { JsonObject } from '../messages/json.ts';
import { clip, label, messageOf, quote } from '../messages/quote.ts';
import type { ServerSettings } from './config.ts';
import { Refresher } from './refresher.ts';
import { Lock } from './lock.ts';
import { MOST_BYTES, OVER_THE_LIMIT, overHttp, overSse, overStdio, withBoundedAnswers } from './transports.ts';

const { version } = createRequire(import.meta.url)('turnwright/package.json') as { version: string };

const MOST_PAGES = 1000;
const STDERR_KEPT = 8000;
const STDERR_SHOWN = 1000;
/** How long an HTTP server gets to hear that its session is over. */
const GOODBYE_MS = 2000;

type Mode = 'auto' | 'legacy';

export interface ConnectionOptions {
  connectTimeoutMs: number;
  stderr?: Pick<Writable, 'write'>;
}

export interface Listing {
  tools: ListedTool[];
  instructions: string | undefined;
}

/** One server. If it exits or forgets its session, the next call connects again. Its errors hold none of its keys. */
export class Connection {
  readonly server: ServerSettings;
  /** A lane orders one round's calls. This orders those of every agent that shares the connection, and the host's. */
  readonly lock = new Lock();
  /** Told whenever its tools may have changed. */
  readonly changes = new Refresher();
  readonly #options: ConnectionOptions;
  readonly #closing = new AbortController();
  readonly #inFlight = new Set<Promise<unknown>>();
  #session: Promise<Client> | undefined;
  #hasConnected = false;
  #stderr = '';
  /** A message that is too large only closes its connection or stream, so its call has to be told why. */
  #oversized = 0;

  constructor(server: ServerSettings, options: ConnectionOptions) {
    this.server = server;
    this.#options = options;
  }

  get isConnected(): boolean {
    return this.#session !== undefined;
  }

  async list(): Promise<Listing> {
    try {
      const client = await this.#connected();
      return { tools: await listTools(client, this.#options.connectTimeoutMs), instructions: client.getInstructions() };
    } catch (error) {
      const wrote = this.server.secrets.maskAll(this.#stderr).trim().slice(-STDERR_SHOWN);
      const stderr = wrote && ` It wrote: ${quote(wrote, STDERR_SHOWN)}`;
      throw new Error(`${label(this.server.name)}: could not connect: ${this.#describe(error)}.${stderr}`);
    }
  }

  /** Aborting `signal` tells the server to cancel. The engine keeps the time. */
  async call(
    tool: ListedTool,
    input: JsonObject,
    signal: AbortSignal,
    onprogress: (progress: Progress) => void,
  ): Promise<CallToolResult> {
    const send = (client: Client): Promise<CallToolResult> => {
      signal.throwIfAborted();
      // The client would check the output with no bound on its time.
      const options = {
        signal,
        onprogress,
        timeout: LONGEST_DELAY_MS,
        toolDefinition: { ...tool, outputSchema: undefined },
      };
      return client.callTool({ name: tool.name, arguments: input }, options);
    };
    const oversized = this.#oversized;
    try {
      const session = this.#connected();
      const client = await session;
      const sent = send(client).catch(async (error: unknown) => {
        if (!(error instanceof SdkHttpError && (await hasLostSession(client, error, signal)))) throw error;
        this.#forget(session);
        // The session's other calls are about to hear the same.
        void Promise.allSettled(this.#inFlight).then(() => client.close());
        // Only a call that was turned away is sent again. This one may have run.
        if (error.status >= 500) throw error;
      });
      this.#inFlight.add(sent);
      return (await sent.finally(() => this.#inFlight.delete(sent))) ?? (await send(await this.#connected()));
    } catch (error) {
      throw new Error(
        this.#oversized > oversized ? `a message from its server ${OVER_THE_LIMIT}` : this.#describe(error),
      );
    }
  }

  async close(): Promise<void> {
    this.#closing.abort();
    this.changes.stop();
    const client = await this.#session?.catch(() => undefined);
    if (client?.transport instanceof StreamableHTTPClientTransport) {
      await Promise.race([client.transport.terminateSession().catch(() => {}), sleep(GOODBYE_MS, 0, { ref: false })]);
    }
    await client?.close();
  }

  #connected(): Promise<Client> {
    if (this.#closing.signal.aborted) throw new Error('the connection to its MCP server has been closed');
    if (this.#session) return this.#session;
    const session = this.#open();
    const forget = (): void => this.#forget(session);
    session.then((client) => {
      client.onclose = forget;
      // A server that has started again may be another version.
      if (this.#hasConnected) this.changes.request();
      this.#hasConnected = true;
    }, forget);
    return (this.#session = session);
  }

  #forget(session: Promise<Client>): void {
    if (this.#session === session) this.#session = undefined;
  }

  #open(): Promise<Client> {
    const { address, secrets } = this.server;
    if ('command' in address) {
      const start = (mode: Mode): Promise<Client> => this.#connect(overStdio(address, this.#log), mode);
      // Asking a program which revision it speaks means starting it twice, so that waits until it turns the older down.
      return start('legacy').catch((error: unknown) =>
        error instanceof UnsupportedProtocolVersionError ? start('auto') : Promise.reject(error),
      );
    }
    const older = (): Promise<Client> => this.#connect(overSse(address, secrets), 'legacy');
    if (address.type === 'sse') return older();
    // Files often don't say which transport a URL is for. A server of the older one turns down the first POST.
    return this.#connect(overHttp(address, secrets), 'auto').catch((error: unknown) =>
      error instanceof SdkHttpError && [400, 404, 405].includes(error.status)
        ? older().catch(() => Promise.reject(error))
        : Promise.reject(error),
    );
  }

  async #connect(transport: Transport, mode: Mode): Promise<Client> {
    const tools = { autoRefresh: false, debounceMs: 0, onChanged: () => this.changes.request() };
    const client = new Client(
      { name: 'turnwright', version },
      { versionNegotiation: { mode }, listMaxPages: MOST_PAGES, listChanged: { tools }, logger: {} },
    );
    client.onerror = ({ message }) => {
      if (message.includes(OVER_THE_LIMIT)) this.#oversized++;
    };
    const { connectTimeoutMs: timeout } = this.#options;
    const { signal } = this.#closing;
    const settled = new AbortController();
    // The client's own timeout doesn't cover the wait for an SSE server's first event.
    const late = sleep(timeout, 0, { signal: AbortSignal.any([signal, settled.signal]) }).then(() => {
      throw new Error('Request timed out');
    });
    try {
      const connecting = client.connect(withBoundedAnswers(transport), { timeout, signal });
      await Promise.race([connecting, late]);
      return client;
    } catch (error) {
      await transport.close();
      throw error;
    } finally {
      settled.abort();
    }
  }

  readonly #log = (text: string): void => {
    this.#stderr = (this.#stderr + text).slice(-STDERR_KEPT);
    this.#options.stderr?.write(text);
  };

  #describe(error: unknown): string {
    const status = error instanceof SdkHttpError ? `HTTP ${error.status}: ` : '';
    let cause = error;
    while (cause instanceof Error && cause.cause instanceof Error) cause = cause.cause;
    const said = status + messageOf(error) + (cause === error ? '' : ` (${messageOf(cause)})`);
    return clip(this.server.secrets.maskAll(said), 2000).replace(/\p{Cc}+/gu, ' ');
  }
}

/** The client keeps every page, so together they may be no larger than one message. */
async function listTools(client: Client, timeout: number): Promise<ListedTool[]> {
  const { transport } = client;
  if (!transport) throw new Error('Connection closed');
  const { onmessage } = transport;
  const tooLarge = new AbortController();
  let size = 0;
  transport.onmessage = (message, extra) => {
    if ('result' in message && 'tools' in message.result && (size += JSON.stringify(message).length) > MOST_BYTES)
      tooLarge.abort(`its list of tools ${OVER_THE_LIMIT}`);
    else onmessage?.(message, extra);
  };
  try {
    return (await client.listTools(undefined, { timeout, signal: tooLarge.signal, cacheMode: 'refresh' })).tools;
  } finally {
    transport.onmessage = onmessage;
  }
}

/** The protocol says 404, but servers answer 400 or 500 too, as they do for other faults. A ping tells those apart. */
async function hasLostSession(client: Client, { status }: SdkHttpError, signal: AbortSignal): Promise<boolean> {
  if (!client.transport?.sessionId) return false;
  if (status !== 400 && status !== 500) return status === 404;
  const answer = await client.ping({ signal }).catch((error: unknown) => error);
  return answer instanceof SdkHttpError && answer.status === status;
}
