import type { DraftCall } from '../../../messages/draft.ts';
import { type JsonObject, parseJson } from '../../../messages/json.ts';
import type { ResponseSink } from '../../model.ts';
import { stringIn, writtenBack } from '../../wire.ts';
import type { Origin } from '../origin.ts';

/** A piece of a call. Servers leave out any of its fields, and some add their own. */
export interface CallFragment extends JsonObject {
  function?: { name?: unknown; arguments?: unknown } | null;
}

const NAMED_FIELDS = new Set(['index', 'id', 'type', 'function']);

/**
 * Puts calls together from fragments. OpenAI gives each call its own index. Other servers give every call the same
 * index or none, repeat the id and name or split the name, or send a fresh id each time. Where fragments are joined
 * that should not have been, the arguments aren't JSON and the engine marks that call. Where a fragment could
 * belong to either of two calls, none is whole.
 */
export class CallAssembler {
  readonly #sink: ResponseSink;
  readonly #server: string;
  readonly #keep: (characters: number) => void;
  readonly #calls: DraftCall[] = [];
  /** The latest call at each index. A missing index is one more index. */
  readonly #byIndex = new Map<unknown, DraftCall>();
  readonly #byId = new Map<string, DraftCall>();
  /** Indexes at which a call began while the one before was unfinished. */
  readonly #contested = new Set<unknown>();
  /** Calls that gave way to one of the same name. If one stays unfinished, that other may be a piece of it. */
  readonly #maybeSplit: DraftCall[] = [];
  #certain = true;

  /** `keep` is told of everything kept that the sink doesn't count. */
  constructor(sink: ResponseSink, server: string, keep: (characters: number) => void) {
    this.#sink = sink;
    this.#server = server;
    this.#keep = keep;
  }

  /** Takes the fragments of one chunk. Returns whether they held anything. */
  add(fragments: CallFragment[]): boolean {
    let previous: DraftCall | undefined;
    for (const fragment of fragments) previous = this.#addOne(fragment, previous) ?? previous;
    return previous !== undefined;
  }

  /** `finished` says that a finish reason came after the last fragment. */
  end(finished: boolean): void {
    // Arguments that no name ever claimed are missing from some other call.
    const stray = this.#calls.some((call) => !call.name && call.arguments);
    const whole = finished && this.#certain && !stray && !this.#maybeSplit.some(isUnfinished);
    for (const call of this.#calls) call.whole = whole;
  }

  #addOne(fragment: CallFragment, previousInChunk: DraftCall | undefined): DraftCall | undefined {
    const index = fragment.index ?? undefined;
    const id = typeof fragment.id === 'number' ? String(fragment.id) : stringIn(fragment.id);
    const name = stringIn(fragment.function?.name);
    const given = fragment.function?.arguments ?? '';
    const { text, faithful } = typeof given === 'string' ? { text: given, faithful: true } : writtenBack(given);
    this.#certain &&= faithful;

    const atIndex = this.#byIndex.get(index);
    // Two calls may share an id, so a name at a new index starts a call whatever its id.
    const identified = id && atIndex?.id === id ? atIndex : atIndex || !name ? this.#byId.get(id) : undefined;
    let call = identified ?? atIndex;
    if (!call && !id && !name && !text) return undefined;
    if (!call || startsAnother(call, id, name, call === previousInChunk)) {
      if (call && isUnfinished(call)) {
        this.#contested.add(index);
        if (call.name === name) this.#maybeSplit.push(call);
      }
      call = this.#sink.open<DraftCall>({ type: 'tool_use', id: '', name: '', arguments: '', whole: false });
      this.#calls.push(call);
      this.#byIndex.set(index, call);
    } else if (text && !identified && this.#contested.has(index)) this.#certain = false;

    if (id && !call.id) {
      this.#keep(id.length);
      this.#byId.set((call.id = id), call);
    }
    if (name && name !== call.name) {
      this.#keep(name.length);
      call.name += name;
    }
    if (text) this.#sink.append(call, text);
    this.#keepOwnFields(call, fragment);
    return id || name || text ? call : undefined;
  }

  #keepOwnFields(call: DraftCall, fragment: CallFragment): void {
    for (const field in fragment) {
      if (NAMED_FIELDS.has(field) || fragment[field] == null) continue;
      this.#keep(field.length + JSON.stringify(fragment[field]).length);
      const origin = (call.extra ??= { server: this.#server }) as Origin;
      (origin.opaque ??= {})[field] = fragment[field];
    }
  }
}

function isUnfinished(call: DraftCall): boolean {
  return parseJson(call.arguments) === undefined;
}

/** Whether a fragment that arrives in a call's place begins the next call. */
function startsAnother(call: DraftCall, id: string, name: string, sameChunk: boolean): boolean {
  if (!name || !call.name) return false;
  if (id && call.id) return id !== call.id || (name !== call.name && call.arguments !== '');
  return call.arguments !== '' && (name !== call.name || (sameChunk && !call.id));
}
