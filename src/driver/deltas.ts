import type { TextBlock, ThinkingBlock } from '../messages/blocks.ts';
import type { DraftCall } from '../messages/draft.ts';
import { isLegalId } from '../messages/response.ts';
import { isPrivateCall } from '../tools/toolbox.ts';
import type { Draft } from './draft.ts';
import { LiveWords } from './live-words.ts';
import { freshCallId } from './session.ts';
import type { TurnState } from './turn-state.ts';

/** Passes one response's deltas to the host's listeners. */
export class Deltas {
  readonly #turn: TurnState;
  readonly #draft: () => Draft;
  /** The id under which each call has been announced. */
  readonly #ids = new Map<DraftCall, string>();
  #announced: Set<string> | undefined;

  constructor(turn: TurnState, draft: () => Draft) {
    this.#turn = turn;
    this.#draft = draft;
    const { poster, toolbox, events } = turn;
    poster.live = hasNoPrivateWords(turn)
      ? new LiveWords(toolbox.specs, () => draft().blocks, events.hears('speech:delta'))
      : undefined;
  }

  hear(block: TextBlock | ThinkingBlock | DraftCall, delta: string): void {
    const { events, poster, toolbox, attempt } = this.#turn;
    if (block.type === 'tool_use') {
      if (!events.hears('tool:input')) return;
      const { name } = block;
      const isPrivate = isPrivateCall(toolbox, name);
      return events.emit({
        type: 'tool:input',
        callId: this.#idOf(block),
        name,
        delta,
        ...(isPrivate && { private: true }),
      });
    }
    events.emit({ type: block.type, text: delta });
    if (block.type === 'text' && !attempt.cancelled) poster.hearLive(block, delta);
  }

  /** Gives the response's calls the ids that were announced. A layer may have replaced the blocks, but not their order. */
  keepIds(): void {
    if (this.#ids.size === 0) return;
    const calls = this.#draft().blocks.filter((block) => block.type === 'tool_use');
    const streamed = [...this.#ids];
    const replaced = !calls.some((call) => this.#ids.has(call));
    for (const [index, [announced, id]] of streamed.entries()) {
      const call = replaced ? calls[index] : announced;
      if (call?.name === announced.name) call.id = id;
    }
  }

  #idOf(call: DraftCall): string {
    const known = this.#ids.get(call);
    if (known !== undefined) return known;
    const { from, callIds } = this.#turn.conversation.context;
    // There is no time to look up the ids that a compaction has retired.
    const usable = from === 0 && isLegalId(call.id) && !callIds.has(call.id) && !this.#announced?.has(call.id);
    const id = usable ? call.id : freshCallId();
    (this.#announced ??= new Set()).add(id);
    this.#ids.set(call, id);
    return id;
  }
}

/** Whether nothing that a response could go on to hold would keep its first words from a reader. */
function hasNoPrivateWords({ settings, toolbox, output, channel }: TurnState): boolean {
  const { speech, policy, throwAway } = settings;
  if (speech.routing !== 'locus' || output || throwAway || (speech.needsChannel && channel === undefined)) return false;
  for (const { definition } of toolbox.byName.values()) {
    if (definition.role && (definition.role === 'send' || policy.privateRoles.includes(definition.role))) return false;
  }
  return true;
}
