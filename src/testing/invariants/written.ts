/** What the model wrote, read from the scripts that were played and not from what the engine made of them. */
import { callsOf, segmentsOf } from '../../messages/blocks.ts';
import type { ToolCall } from '../../messages/blocks.ts';
import { isJsonObject, parseJson } from '../../messages/json.ts';
import type { JsonObject } from '../../messages/json.ts';
import { argumentsOf, perform } from '../stand-in/script.ts';
import type { ScriptedCall } from '../stand-in/script.ts';
import { seen } from './evidence.ts';
import type { Evidence, Seen } from './evidence.ts';

export interface WrittenCall {
  /** As the engine knows it. */
  id: string;
  name: string;
  /** Undefined unless one whole object arrived, or none was meant, in a response that stopped cleanly. */
  input: JsonObject | undefined;
}

export interface WrittenResponse {
  turn: string | undefined;
  /** Where in the trace the last of it was delivered. */
  index: number;
  /** What was seen from then until the next request. */
  aftermath: Evidence['trace'];
  /** The engine announced it as ended. */
  ended: boolean;
  words: string[];
  thinking: string[];
  calls: WrittenCall[];
}

const CLEAN_STOPS = new Set(['tool_use', 'end_turn', 'stop_sequence', 'pause_turn', 'compaction']);

const alreadyRead = new WeakMap<Evidence, WrittenResponse[]>();

/** Every response but those to a context strategy or a diagnosis. */
export function writtenResponses(evidence: Evidence): WrittenResponse[] {
  const known = alreadyRead.get(evidence);
  if (known) return known;
  const deliveries = seen(evidence, 'delivery').filter(({ state }) => state !== 'restarting' && state !== 'diagnosing');
  const lastOfEach = new Map(deliveries.map((delivery) => [delivery.request, delivery]));
  const responses = Array.from(lastOfEach.values(), (delivery) => read(evidence, delivery));
  alreadyRead.set(evidence, responses);
  return responses;
}

function read({ trace, wrapped }: Evidence, { script, request, turn, index }: Seen<'delivery'>): WrittenResponse {
  const next = trace.findIndex(({ type }, at) => at > index && type === 'request');
  const aftermath = trace.slice(index + 1, next < 0 ? undefined : next);
  const [announced] = aftermath.flatMap((each) =>
    each.type === 'event' && each.event.type === 'response' ? [each.event] : [],
  );
  const { blocks, stop } = perform(script, request.stopSequences ?? []);
  const clean = CLEAN_STOPS.has((script.chunks ? announced?.providerStop : stop) ?? '');
  const thinking = blocks.flatMap((block) => ('thinking' in block ? [block.thinking] : []));
  const common = { turn, index, aftermath, ended: announced !== undefined, thinking };

  const scripted = blocks.filter((block) => 'call' in block);
  const heard = callsOf(announced?.message.content ?? []);
  const words = segmentsOf(blocks.map((block) => ('text' in block ? { type: 'text', ...block } : { type: 'other' })));
  const heardWords = segmentsOf(announced?.message.content ?? []);
  // Only the engine can read raw chunks, or calls written as XML. A block of those that was cut off leaves the text.
  const inXml =
    wrapped && scripted.length === 0 && (heard.length > 0 || words.join('').startsWith(heardWords.join('')));
  if (announced && (script.chunks || inXml)) {
    const calls = heard.map((call) => ({ id: call.id, name: call.name, input: clean ? unmarked(call) : undefined }));
    return { ...common, words: heardWords, calls };
  }
  const calls = scripted.map((call, position) => ({
    id: (heard.length === scripted.length ? heard[position]?.id : call.id) ?? '',
    name: call.call,
    input: clean && !script.outOfOrder ? wholeInput(call) : undefined,
  }));
  return { ...common, words, calls };
}

function wholeInput(call: ScriptedCall): JsonObject | undefined {
  const text = argumentsOf(call);
  const value = text ? parseJson(text) : (call.startInput ?? {});
  if (call.open) return undefined;
  if (value === null) return {};
  return isJsonObject(value) ? value : undefined;
}

function unmarked({ input, unparseableInput }: ToolCall): JsonObject | undefined {
  return unparseableInput === undefined || parseJson(unparseableInput) === null ? input : undefined;
}
