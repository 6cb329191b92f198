import type { Message } from '../../messages/messages.ts';
import { withoutKeys } from '../keys.ts';
import { ModelError } from '../model-error.ts';
import type { ModelSession, ResponseEnd, ResponseSink } from '../model.ts';
import { outputLimitOf } from '../wire.ts';
import type {
  Membrane,
  MembraneEvent,
  MembraneMessage,
  MembraneRequest,
  MembraneResult,
  MembraneStream,
  MembraneUsage,
} from './contract.ts';
import type { ToolMode } from './mode.ts';
import { abortErrorOf, modelErrorOf } from './outcome.ts';

/** A slow model's pace. It bounds how long a call's arguments or hidden thinking can take. */
const TOKENS_A_SECOND = 10;

/** membrane's idle timer sees no pings, so it would end a long thought. This is the longest that a timer can wait. */
const NEVER_MS = 2 ** 31 - 1;

/** One yielding stream. */
export class MembraneSession implements ModelSession {
  readonly #membrane: Membrane;
  readonly #request: MembraneRequest;
  readonly #mode: ToolMode;
  #stream: MembraneStream | undefined;
  #events: AsyncIterator<{ type: string }> | undefined;
  #waiting = false;
  #closed = false;
  /** Giving membrane results makes it send, so they wait here for `respond`. */
  #next: { results: MembraneResult[]; injectedMessages: MembraneMessage[] } | undefined;
  #usage: MembraneUsage = {};
  #silence: ReturnType<typeof setInterval> | undefined;

  constructor(membrane: Membrane, request: MembraneRequest, mode: ToolMode) {
    this.#membrane = membrane;
    this.#request = request;
    this.#mode = mode;
  }

  async respond(sink: ResponseSink): Promise<ResponseEnd> {
    try {
      return await this.#read(this.#send(), sink);
    } catch (error) {
      this.close();
      throw withoutKeys(error instanceof ModelError ? error : modelErrorOf(error), this.#request.config.model);
    }
  }

  extend([response, results, ...rest]: readonly Message[]): boolean {
    if (!this.#waiting || response?.kind !== 'response' || results?.kind !== 'results') return false;
    this.#waiting = false;
    const injectedMessages = this.#mode.injected(rest);
    if (!injectedMessages || !this.#mode.holds(response)) return false;
    this.#next = { results: results.content.map((result) => this.#mode.result(result)), injectedMessages };
    return true;
  }

  close(): void {
    if (this.#closed) return;
    this.#closed = true;
    this.#waiting = false;
    clearInterval(this.#silence);
    this.#stream?.cancel();
  }

  /** Native arguments and thinking can be held back until they are whole, so silence there is no stall, up to a point. */
  #allowSilence(sink: ResponseSink): void {
    let seconds = this.#request.config.maxTokens / TOKENS_A_SECOND;
    this.#silence = setInterval(() => seconds-- > 0 && sink.progress(), 1000);
  }

  #send(): AsyncIterator<{ type: string }> {
    if (this.#closed) throw new ModelError('fatal', 'The session was closed');
    if (this.#next) {
      const { results, injectedMessages } = this.#next;
      this.#next = undefined;
      this.#stream?.provideToolResults(results, injectedMessages.length > 0 ? { injectedMessages } : undefined);
    }
    // The engine owns retries and timers. Deltas of arguments, where membrane has them, show that a call goes on.
    this.#stream ??= this.#membrane.streamYielding(this.#request, {
      retry: false,
      idleTimeoutMs: NEVER_MS,
      emitTokens: true,
      emitToolInputDeltas: true,
    });
    return (this.#events ??= this.#stream[Symbol.asyncIterator]());
  }

  async #read(events: AsyncIterator<{ type: string }>, sink: ResponseSink): Promise<ResponseEnd> {
    const reader = this.#mode.reader(sink);
    const before = this.#usage;
    // In XML mode membrane may make several requests for one response, and only the last can have been cut.
    let earlierTokens = 0;
    for (let next = await events.next(); !next.done && !this.#closed; next = await events.next()) {
      const event = next.value as MembraneEvent;
      if (event.type === 'tokens' && !event.content) continue;
      sink.progress();
      clearInterval(this.#silence);
      if (this.#request.toolMode === 'native' && mayFallSilent(event)) this.#allowSilence(sink);
      switch (event.type) {
        case 'tokens':
        case 'block':
          reader.show(event);
          break;
        case 'usage': {
          earlierTokens = (this.#usage.outputTokens ?? 0) - (before.outputTokens ?? 0);
          this.#usage = event.usage;
          const added = (count: keyof MembraneUsage): number => (event.usage[count] ?? 0) - (before[count] ?? 0);
          sink.usage({
            inputTokens: added('inputTokens'),
            outputTokens: added('outputTokens'),
            cacheReadTokens: added('cacheReadTokens'),
            cacheWriteTokens: added('cacheCreationTokens'),
          });
          break;
        }
        case 'tool-calls':
        case 'tool-attempt':
        case 'complete': {
          // membrane would send another request by itself, with nothing stored and no stop heeded.
          if (event.type === 'tool-attempt') this.close();
          this.#waiting = event.type === 'tool-calls';
          const end = reader.end(event);
          return {
            ...end,
            outputLimit: outputLimitOf(earlierTokens + this.#request.config.maxTokens, end.blocks ?? []),
          };
        }
        case 'aborted':
          throw abortErrorOf(event);
        case 'error':
          throw event.error;
      }
    }
    throw new ModelError('transient', "membrane's stream ended before the response did");
  }
}

function mayFallSilent(event: MembraneEvent): boolean {
  const opened = event.type === 'block' && event.event.event === 'block_start' && event.event.block.type;
  const inside = event.type === 'tokens' ? event.meta.type : opened;
  return inside === 'tool_call' || inside === 'thinking';
}
