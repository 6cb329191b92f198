/** What Anthropic publishes about its models, for every adapter that can reach one. A model is known by its name. */
import { isJsonObject } from '../messages/json.ts';
import { quote } from '../messages/quote.ts';
import type { ModelLimits, ToolSpec } from './model.ts';
import { stringIn } from './wire.ts';

const VERSION = /claude(?:-[a-z]+)?(?:-v?(\d+)(?:[-.](\d)(?!\d))?)?/i;
const PROPERTY_KEY = /^[\w.-]{1,64}$/;

/** Room for an answer, which fits the window of a local model too. */
const ANSWER_TOKENS = 16_384;
/** Room for thinking as well, which counts as output. Every Claude from 4.5 on allows it. */
const ROOMY_TOKENS = 64_000;

/** Such as 4.5, or 0 for a model that isn't Claude. A name with no version is taken for a current one. */
export function claudeVersion(model: string): number {
  const [isClaude, major, minor = 0] = VERSION.exec(model) ?? [];
  if (!isClaude) return 0;
  return major ? Number(`${major}.${minor}`) : Infinity;
}

export function defaultMaxTokens(model: string, thinkingBudget = 0): number {
  return claudeVersion(model) >= 4.5 && thinkingBudget < ROOMY_TOKENS ? ROOMY_TOKENS : ANSWER_TOKENS + thinkingBudget;
}

/** `hasBudget`: it thinks under a budget of tokens, which rules out a forced call as the newest models do. */
export function claudeLimits(model: string, hasBudget = false): ModelLimits | undefined {
  const version = claudeVersion(model);
  if (!version) return undefined;
  const canBeForced = !hasBudget && (version <= 5 || (version <= 5.5 && /haiku/i.test(model)));
  return {
    imageSide: (images) => (images > 20 ? 2000 : 8000),
    images: version > 4.5 ? 600 : 100,
    // A request holds 32 MB, and needs room for the rest.
    pdfBytes: 30_000_000,
    toolProblem,
    takesChoice: (choice) => canBeForced || choice === 'none',
  };
}

function toolProblem({ inputSchema }: ToolSpec): string | undefined {
  const illegal = Object.keys(inputSchema.properties ?? {}).find((key) => !PROPERTY_KEY.test(key));
  if (illegal === undefined) return undefined;
  return `its parameter ${quote(illegal, 80)} isn't named with 1 to 64 letters, digits, _, . or -, as Claude requires`;
}

/** From a response's `stop_details`. */
export function refusalCategoryIn(details: unknown): string | undefined {
  return (isJsonObject(details) && stringIn(details.category)) || undefined;
}
