import type { ResponseBlock, ToolCall } from './blocks.ts';
import type { DraftBlock, ResponseStop } from './draft.ts';
import { RESPONSE_LIMITS } from './limits.ts';
import { markerKind, readArguments } from './markers.ts';

/** A response that has ended, or as much of one as came before a stop or a failure. */
export interface Response {
  blocks: ResponseBlock[];
  stop: ResponseStop;
  providerStop: string;
  /** An XML block of calls was left open. */
  openBlock: boolean;
  /** It was cut where a call's name was being written, or could have begun: the name so far. */
  cutName?: string;
  /** The ids of its calls that a reader may not see. */
  privateCalls?: string[];
  /** The tools that its request allowed, if a hook had a say in that. */
  offered?: string[];
  refusalCategory?: string;
  /** It holds no call, but tried to make one: it wrote a call to `tool` as text, or the server made a `complaint`. */
  miswritten?: { tool?: string; complaint?: string };
  provider: string;
  model: string;
  prefix?: string;
  tokens?: number;
}

const LEGAL_ID = /^[a-zA-Z0-9_-]{1,128}$/;
/** Longer than any tool's name, so a shortened name never becomes a real one. */
const LONGEST_NAME = 200;

/** Some servers report a clean stop for a response that they cut, and only the count of its tokens shows that. */
export function stopOf(reported: ResponseStop, outputTokens: number, outputLimit = Infinity): ResponseStop {
  return reported !== 'refusal' && outputTokens >= outputLimit ? 'max_tokens' : reported;
}

export function isLegalId(id: string): boolean {
  return LEGAL_ID.test(id);
}

export function isTooDeep(block: DraftBlock | ResponseBlock): boolean {
  const passes = (value: unknown, levels: number): boolean =>
    typeof value === 'object' &&
    value !== null &&
    (levels === 0 || Object.values(value).some((inner) => passes(inner, levels - 1)));
  return passes(block.type === 'provider' ? block.block : block.extra, RESPONSE_LIMITS.blockDepth);
}

export interface CallIds {
  isTaken(id: string): boolean;
  fresh(): string;
}

/** Turns what arrived into what is stored: each call gets its input or marker, and an id that no other call has. */
export function finishBlocks(draft: readonly DraftBlock[], stop: ResponseStop, ids: CallIds): ResponseBlock[] {
  const used = new Set<string>();
  return draft
    .filter((block) => !isTooDeep(block))
    .map((block): ResponseBlock => {
      // Thinking that has to be mended before it can be sent no longer matches its signature.
      if (block.type === 'thinking' && !block.thinking.isWellFormed())
        return { type: 'thinking', thinking: block.thinking };
      if (block.type !== 'tool_use') return { ...block };
      const usable = isLegalId(block.id) && !used.has(block.id) && !ids.isTaken(block.id);
      const call: ToolCall = {
        type: 'tool_use',
        id: usable ? block.id : ids.fresh(),
        name: block.name.slice(0, LONGEST_NAME),
        ...readArguments(block, stop === 'clean' || stop === 'pause'),
      };
      if (block.extra) call.extra = block.extra;
      used.add(call.id);
      return call;
    });
}

/** The same call, marked so that the gate refuses it. */
export function untrusted(call: ToolCall): ToolCall {
  const { unparseableInput: marker = JSON.stringify(call.input) } = call;
  return { ...call, input: {}, unparseableInput: markerKind(marker) === 'null' ? '{}' : marker };
}
