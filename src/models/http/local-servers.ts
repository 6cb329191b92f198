/**
 * llama.cpp and Ollama parse calls out of a model's text, and keep back what they can't parse: a call that was cut,
 * and on Ollama one that is malformed. Both stream a token at a time, so the count of tokens shows what didn't come.
 */
import type { TextBlock, ThinkingBlock } from '../../messages/blocks.ts';
import type { DraftBlock, DraftCall, Usage } from '../../messages/draft.ts';
import { parseJson } from '../../messages/json.ts';
import { HIDDEN_NAME } from '../../messages/markers.ts';
import { stopOf } from '../../messages/response.ts';
import { ModelError } from '../model-error.ts';
import type { ResponseEnd, ResponseSink } from '../model.ts';
import { send } from './send.ts';
import type { Endpoint, ResponseHeaders } from './transport.ts';

/** Ollama sends no header of its own. These are its marks on the first event of Chat Completions, Responses and Messages. */
const OLLAMA = [
  /"system_fingerprint":"fp_ollama"/,
  /^\{"response":\{"background":false,.{0,200}"id":"resp_\d{1,6}"/,
  /"id":"msg_[\da-f]{24}","type":"message","role":"assistant","model":"[^"]*","content":\[\],"usage"/,
];

const ONE_WORD = /^ ?[a-z]+$/i;

/** More than the tokens that frame any answer, and fewer than the shortest call. */
const FRAMING_TOKENS = 12;

const PROPS_TIMEOUT_MS = 5000;
const MAX_PROPS = 1_000_000;

/** Passes a response on. If one of these servers sent it, `amend` then adds what the server left unsaid. */
export class LocalServerWatch implements ResponseSink {
  server: 'llama.cpp' | 'ollama' | undefined;
  readonly #sink: ResponseSink;
  readonly #usage: Partial<Usage> = {};
  #lastCall: DraftCall | undefined;
  #deltas = 0;
  /** The fewest and the most tokens that the words and thinking which came can have taken. */
  #fewest = 0;
  #most = 0;

  constructor(sink: ResponseSink) {
    this.#sink = sink;
  }

  identify(headers: ResponseHeaders, firstEvent: string): void {
    if (headers.server === 'llama.cpp') this.server = 'llama.cpp';
    else if (OLLAMA.some((mark) => mark.test(firstEvent))) this.server = 'ollama';
  }

  /** `window` is the server's context size, where its own word can't be trusted to show that this was reached. */
  amend(reported: ResponseEnd, offeredTools: boolean, window = Infinity): ResponseEnd {
    const { inputTokens = 0, cacheReadTokens = 0, outputTokens = 0 } = this.#usage;
    const cutInArguments = this.#lastCall !== undefined && parseJson(this.#lastCall.arguments) === undefined;
    let stop = stopOf(reported.stop, outputTokens, reported.outputLimit);
    if (stop === 'clean' && !reported.stopSequence) {
      if (inputTokens + cacheReadTokens + outputTokens >= window) stop = 'context_window';
      // llama.cpp holds a call to its grammar, so only a cut leaves one unfinished.
      else if (this.server === 'llama.cpp' && cutInArguments) stop = 'max_tokens';
    }
    const end = { ...reported, stop };
    if (!offeredTools) return end;
    if (stop !== 'clean')
      return outputTokens > this.#fewest && !cutInArguments ? { ...end, cutName: HIDDEN_NAME } : end;
    if (this.server !== 'ollama' || this.#lastCall || outputTokens <= this.#most + FRAMING_TOKENS) return end;
    const detail = 'the call is not JSON, or is to a tool that was not offered';
    throw new ModelError('bad_call', 'Ollama dropped a call', { detail });
  }

  open<Block extends DraftBlock>(block: Block): Block {
    const opened = this.#sink.open(block);
    if (opened.type === 'tool_use') this.#lastCall = opened;
    return opened;
  }

  append(block: TextBlock | ThinkingBlock | DraftCall, delta: string): void {
    if (block.type !== 'tool_use') this.#count(delta);
    this.#sink.append(block, delta);
  }

  text(delta: string): void {
    this.#count(delta);
    this.#sink.text(delta);
  }

  thinking(delta: string): void {
    this.#count(delta);
    this.#sink.thinking(delta);
  }

  usage(counts: Partial<Usage>): void {
    Object.assign(this.#usage, counts);
    this.#sink.usage(counts);
  }

  progress(): void {
    this.#sink.progress();
  }

  alive(): void {
    this.#sink.alive?.();
  }

  /** A delta that is no single word may be several tokens that the server held back for a while, of a byte each. */
  #count(delta: string): void {
    if (!this.server || !delta) return;
    this.#deltas++;
    // Space at the end may be all that was shown of the token that opens a call.
    if (delta.trim()) this.#fewest = this.#deltas;
    this.#most += ONE_WORD.test(delta) ? 1 : new TextEncoder().encode(delta).length;
  }
}

/** llama.cpp's context size, which can change with each restart. Without an answer, the response stands as it came. */
export function windowOf(endpoint: Endpoint, closed: AbortSignal): Promise<number | undefined> {
  return new Promise((resolve) => {
    let [text, abort]: [string, (() => void)?] = [''];
    let isOver = false;
    const finish = (): void => {
      isOver = true;
      clearTimeout(timer);
      abort?.();
      const props = parseJson(text) as { default_generation_settings?: { n_ctx?: number } } | undefined;
      resolve(props?.default_generation_settings?.n_ctx || undefined);
    };
    const timer = setTimeout(finish, PROPS_TIMEOUT_MS);
    closed.addEventListener('abort', finish);
    send({ ...endpoint, url: new URL('../props', endpoint.url) }, undefined, {
      connected: (given) => (isOver ? given() : (abort = given)),
      started() {},
      received: (more) => (text += more).length > MAX_PROPS && finish(),
      ended: finish,
      lost: finish,
    });
  });
}
