import { z } from 'zod';
import type { RequestChanges } from '../agent/hooks.ts';
import type { Settings } from '../agent/settings.ts';
import { toolChoiceNotice } from '../messages/texts/notices.ts';
import type { Model, ModelContext, ToolChoice } from '../models/model.ts';
import { objectWith, parseOptions } from '../options.ts';
import { toolboxOf, toolsOption } from '../tools/toolbox.ts';
import type { Toolbox } from '../tools/toolbox.ts';

/** What one request puts beside the history. Its response's calls are judged against it. */
export interface Offer {
  model: Model;
  system: string | undefined;
  toolbox: Toolbox;
  toolChoice?: ToolChoice;
  notice?: string;
}

const HOOK = 'hooks.beforeRequest';

const changesSchema = z.lazy(() =>
  z
    .strictObject({
      system: z.string(),
      tools: toolsOption,
      allowedTools: z.array(z.string()),
      toolChoice: z.union([z.enum(['auto', 'none', 'required']), z.strictObject({ name: z.string() })]),
      model: objectWith<Model>('a model', 'open'),
      notice: z.string(),
      stop: z.boolean(),
    })
    .partial(),
);

export function readChanges(returned: unknown): RequestChanges {
  return returned == null ? {} : parseOptions(HOOK, changesSchema, returned);
}

export function systemOf(given: string | undefined): string | undefined {
  return given?.trim() ? given.toWellFormed() : undefined;
}

/** Throws if the changes can't be made. Tools that read the same as in `last` keep their identity, and so their caches. */
export function offerFor(settings: Settings, changes: RequestChanges, last: Offer): Offer {
  const { model = settings.model, toolChoice } = changes;
  let { toolbox } = settings;
  if (changes.tools ?? changes.allowedTools) {
    const sets = changes.tools ? [changes.tools].flat() : settings.toolSets;
    // The agent's own list still holds for tools that the hook brings.
    const allowed =
      changes.allowedTools ??
      (toolbox.allowed && [...toolbox.allowed].filter((name) => sets.some((set) => Object.hasOwn(set, name))));
    toolbox = toolboxOf(HOOK, sets, allowed, settings.inlineCap);
    const { specs } = last.toolbox;
    if (toolbox.specs !== specs && JSON.stringify(toolbox.specs) === JSON.stringify(specs))
      toolbox = { ...toolbox, specs };
  }
  if (model !== last.model || toolbox.specs !== last.toolbox.specs) model.checkTools?.(toolbox.specs);
  const named = typeof toolChoice === 'object' ? toolChoice.name : undefined;
  if ((named !== undefined || toolChoice === 'required') && !toolbox.specs.some(({ name }) => name === (named ?? name)))
    throw new TypeError(`${HOOK}: toolChoice: the request offers no such tool`);
  return {
    model,
    system: changes.system === undefined ? settings.system : systemOf(changes.system),
    toolbox: toolChoice === 'none' || named ? allowingOnly(toolbox, named ? [named] : []) : toolbox,
    toolChoice: toolChoice === 'auto' || toolbox.specs.length === 0 ? undefined : toolChoice,
    notice: systemOf(changes.notice),
  };
}

/** An offer's choice and notice as one model is sent them. A choice that its request can't carry is put in words. */
export function askedOf(
  { toolChoice, notice }: Offer,
  { limits }: Model,
): Pick<ModelContext, 'toolChoice'> & Pick<Offer, 'notice'> {
  if (!toolChoice || toolChoice === 'auto') return { notice };
  if (limits?.takesChoice?.(toolChoice) !== false) return { toolChoice, notice };
  return { notice: [notice, toolChoiceNotice(toolChoice)].filter(Boolean).join('\n\n') };
}

export function allowingOnly(toolbox: Toolbox, names: readonly string[]): Toolbox {
  return { ...toolbox, allowed: new Set(names.filter((name) => toolbox.allowed?.has(name) !== false)) };
}

export function allowedIn({ specs, allowed }: Toolbox): string[] {
  return specs.flatMap(({ name }) => (allowed?.has(name) === false ? [] : name));
}

/** Whether a session that was opened for one can go on with the other. */
export function sameRequest(one: Offer, other: Offer): boolean {
  const same = one.model === other.model && one.system === other.system && one.toolbox.specs === other.toolbox.specs;
  return (
    same &&
    one.notice === undefined &&
    other.notice === undefined &&
    JSON.stringify(one.toolChoice) === JSON.stringify(other.toolChoice)
  );
}
