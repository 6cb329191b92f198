/** The one gate. Every call meets it before it runs, whoever made it. */
import type { ToolCall } from '../messages/blocks.ts';
import { copyJson, showJson } from '../messages/json.ts';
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
  decision?: Decision;
}

/** A call that may run, with exactly this input, once any approval is given. */
export interface Pass {
  refusal?: undefined;
  tool: Tool;
  input: unknown;
  /** Set if the call must wait for approval: the JSON of the input to show. */
  shown?: string;
}

export type Verdict = Pass | { refusal: string };

/** Never rejects. */
export async function judge(toolbox: Toolbox, call: ToolCall, { shown, decision }: Approval): Promise<Verdict> {
  const { name } = call;
  if (toolbox.allowed?.has(name) === false) return { refusal: texts.notPermittedRefusal(name) };

  const tool = toolbox.byName.get(name);
  if (!tool) {
    const offered = toolbox.specs.map((spec) => spec.name);
    return { refusal: texts.unknownToolRefusal(name, closestNames(name, offered, 3)) };
  }

  const marked = call.unparseableInput === undefined ? undefined : texts.markerRefusal(name, call.unparseableInput);
  if (marked) return { refusal: marked };

  try {
    return await judgeInput(tool, call, { shown, decision });
  } catch (error) {
    return { refusal: texts.checkFailedRefusal(name, messageOf(error)) };
  }
}

async function judgeInput(tool: CheckedTool, call: ToolCall, { shown, decision }: Approval): Promise<Verdict> {
  const { definition, schema } = tool;
  const { name, inexact = [] } = call;
  // The one marker that gets this far is `null`, which means no arguments.
  const written = call.unparseableInput === undefined ? call.input : {};

  // A copy, so that nothing a schema or tool does to its input can change what history says the model wrote.
  const checked = await schema.check(copyJson(written));
  if (checked.problems) return { refusal: texts.schemaRefusal(name, checked.problems) };

  const input = checked.value;
  const dropped = droppedKeys(written, input, schema.json);
  if (dropped.length > 0 || inexact.length > 0) return { refusal: texts.alteredInputRefusal(name, dropped, inexact) };

  if (decision && !decision.approved) return { refusal: texts.deniedRefusal(name, decision.reason) };
  // After a restart the schema or its defaults may have changed.
  if (shown !== undefined && shown !== shownInput(input, written))
    return { refusal: texts.approvalOutdatedRefusal(name) };
  const asks = !decision && (shown !== undefined || (await needsApproval(tool, written)));
  return { tool: definition, input, shown: asks ? shownInput(input, written) : undefined };
}

/** The check gets an input of its own. Only the schema can make one, since it may yield instances of any class. */
async function needsApproval({ definition, schema }: CheckedTool, written: unknown): Promise<boolean> {
  const { needsApproval: check = false } = definition;
  if (typeof check !== 'function') return check;
  const own = await schema.check(copyJson(written));
  return own.problems ? true : check(own.value);
}

/** A validated input as a person is shown it. If the schema made something that can't be shown, they see its source. */
function shownInput(input: unknown, written: unknown): string {
  const { text = 'null', opaque } = showJson(input);
  return opaque.length > 0 ? JSON.stringify(written) : text;
}
