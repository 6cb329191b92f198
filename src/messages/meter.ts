import { addUsage, noUsage } from './draft.ts';
import type { Usage } from './draft.ts';

/** Tokens by the id of the model that used them. */
export type UsageByModel = Record<string, Usage>;

/** Counts tokens, in all and by model. Each count makes new objects, so an earlier reading never changes. */
export class Meter {
  total = noUsage();
  byModel: UsageByModel = {};

  add(model: string, usage: Usage): void {
    this.total = addUsage(this.total, usage);
    const before = Object.hasOwn(this.byModel, model) ? this.byModel[model] : undefined;
    this.byModel = { ...this.byModel, [model]: addUsage(before ?? noUsage(), usage) };
  }

  addAll(byModel: UsageByModel = {}): void {
    for (const [model, usage] of Object.entries(byModel)) this.add(model, usage);
  }
}
