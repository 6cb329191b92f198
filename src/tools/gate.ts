/** The one gate. Every call meets it before it runs, whoever made it. */
import type { ToolCall } from '../messages/blocks.ts';
import { showJson } from '../messages/json.ts';
import { copyData } from '../messages/data.ts';
import { messageOf } from '../messages/quote.ts';
import * as texts from '../messages/texts/refusals.ts';
import { closestNames, droppedKeys } from './dropped-keys.ts';
import type { Outcome } from './outcome.ts';
import type { Tool } from './tool.ts';
import type { CheckedTool, Toolbox } from './toolbox.ts';

/** A person's answer about one call. */
export interface Decision {
  approved: boolean;
  reason?: string;
  /** The result of a call that the host itself answers. */
  answer?: Outcome;
}

/** How far a call's approval has got: the JSON of the input that was put up for it, and the answer. */
export interface Approval {
  shown?: string;
  /** It has got past any approval, to the host's own answer. */
  external?: true;
  decision?: Decision;
}

/** A rule's word on one call. `undefined` leaves it to the tool. */
export type Ruling = 'allow' | 'ask' | { deny: string } | undefined;

/** `input` is a validated copy, and `parent` is the id of the call that made this one, if a tool did. */
export type BeforeCall = (call: {
  name: string;
  input: unknown;
  callId: string;
  parent: string | undefined;
  data: unknown;
  signal: AbortSignal;
}) => Ruling | void | Promise<Ruling | void>;

/** The host's part in judging one call. */
export interface Judging {
  data: unknown;
  rule?: (input: unknown) => Promise<Ruling>;
}

/** A call that may run, with exactly this input, once any approval is given. */
export interface Pass {
  tool: Tool;
  input: unknown;
}

export type Verdict =
  | { refusal: string }
  | {
      refusal?: undefined;
      /** Absent for a call that the host has been handed. */
      pass?: Pass;
      /** Set if the call must wait for the host: the JSON of the input to show. */
      shown?: string;
      /** What it waits for is the host's answer. */
      external?: true;
    };

/** Never rejects. */
export async function judge(
  toolbox: Toolbox,
  call: ToolCall,
  { shown, external, decision }: Approval,
  judging: Judging,
): Promise<Verdict> {
  const { name } = call;
  // The host may have run a call that it was handed, so whatever has changed since, only the host can refuse it.
  if (external && !decision) return { shown, external };
  if (external) return decision?.approved ? {} : { refusal: texts.deniedRefusal(name, decision?.reason) };
  if (toolbox.allowed?.has(name) === false) return { refusal: texts.notPermittedRefusal(name) };

  const tool = toolbox.byName.get(name);
  if (!tool) {
    const offered = toolbox.specs.map((spec) => spec.name);
    return { refusal: texts.unknownToolRefusal(name, closestNames(name, offered, 3)) };
  }

  const marked = call.unparseableInput === undefined ? undefined : texts.markerRefusal(name, call.unparseableInput);
  if (marked) return { refusal: marked };

  try {
    return await judgeInput(tool, call, { shown, decision }, judging);
  } catch (error) {
    return { refusal: texts.checkFailedRefusal(name, messageOf(error)) };
  }
}

async function judgeInput(
  tool: CheckedTool,
  call: ToolCall,
  { shown, decision }: Approval,
  { data, rule }: Judging,
): Promise<Verdict> {
  const { definition, schema } = tool;
  const { name, inexact = [] } = call;
  // The one marker that gets this far is `null`, which means no arguments.
  const written = call.unparseableInput === undefined ? call.input : {};

  // A copy, so that nothing a schema or tool does to its input can change what history says the model wrote.
  const checked = await schema.check(copyData(written));
  if (checked.problems) return { refusal: texts.schemaRefusal(name, checked.problems) };

  const input = checked.value;
  const dropped = droppedKeys(written, input, schema.json);
  if (dropped.length > 0 || inexact.length > 0) return { refusal: texts.alteredInputRefusal(name, dropped, inexact) };

  if (decision && !decision.approved) return { refusal: texts.deniedRefusal(name, decision.reason) };
  // After a restart the schema or its defaults may have changed.
  if (shown !== undefined && shown !== shownInput(input, written))
    return { refusal: texts.approvalOutdatedRefusal(name) };
  // The host's functions each get an input of their own. Only the schema can make one, as it may yield any class's instances.
  const ownInput = async (): Promise<unknown> => {
    const own = await schema.check(copyData(written));
    if (own.problems) throw new Error('its schema gave two answers for one input');
    return own.value;
  };
  const ruling = rule && (await rule(await ownInput()));
  if (typeof ruling === 'object') return { refusal: texts.ruleRefusal(name, ruling.deny) };

  const { needsApproval = false } = definition;
  const pass = { tool: definition, input };
  if (!decision) {
    let asks = shown !== undefined || ruling === 'ask';
    if (!asks && !ruling)
      asks =
        typeof needsApproval === 'function'
          ? await needsApproval(await ownInput(), { data: copyData(data) })
          : needsApproval;
    if (asks) return { pass, shown: shownInput(input, written) };
  }
  return definition.external ? { shown: shownInput(input, written), external: true } : { pass };
}

/** A validated input as a person is shown it. If the schema made something that can't be shown, they see its source. */
function shownInput(input: unknown, written: unknown): string {
  const { text = 'null', opaque } = showJson(input);
  return opaque.length > 0 ? JSON.stringify(written) : text;
}
