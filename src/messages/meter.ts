import { addUsage, noUsage } from './draft.ts';
import type { Usage } from './draft.ts';

/** Tokens by the id of the model that used them. */
export type UsageByModel = Record<string, Usage>;

/** Counts tokens, in all and by model. Each count makes new objects, so an earlier reading never changes. */
export class Meter {
  total = noUsage();
  byModel: UsageByModel = {};
  #above: Meter | undefined;

  /** All that this has counted, and will, counts there too. */
  countIn(above: Meter): void {
    above.addAll(this.byModel);
    this.#above = above;
  }

  add(model: string, usage: Usage): void {
    this.total = addUsage(this.total, usage);
    const before = Object.hasOwn(this.byModel, model) ? this.byModel[model] : undefined;
    this.byModel = { ...this.byModel, [model]: addUsage(before ?? noUsage(), usage) };
    this.#above?.add(model, usage);
  }

  addAll(byModel: UsageByModel = {}): void {
    for (const [model, usage] of Object.entries(byModel)) this.add(model, usage);
  }
}
