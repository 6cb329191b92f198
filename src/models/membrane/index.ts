import { z } from 'zod';
import { objectWith, parseOptions } from '../../options.ts';
import type { JsonObject } from '../../messages/json.ts';
import { claudeLimits, defaultMaxTokens } from '../claude.ts';
import { jsonObjectOption } from '../http/options.ts';
import type { Model } from '../model.ts';
import { OpenerHabit, withReasoningTags } from '../reasoning-tags.ts';
import type { Membrane, MembraneRequest, MembraneThinking } from './contract.ts';
import { nativeMode } from './native.ts';
import { MembraneSession } from './session.ts';
import { xmlMode } from './xml.ts';

export type { Membrane } from './contract.ts';

/** What `fromMembrane` takes. */
export interface MembraneOptions {
  model: string;
  /** The output limit of one response. Defaults to 64,000 for Claude 4.5 and later, and otherwise 16,384. */
  maxTokens?: number;
  /** Defaults to `native`. `xml` needs membrane's XML formatter, and a model that accepts prefill. */
  toolMode?: 'native' | 'xml';
  /** This and the rest are passed to membrane under the same names. */
  thinking?: MembraneThinking;
  temperature?: number;
  providerParams?: JsonObject;
  cacheTtl?: '5m' | '1h';
}

const OUTPUT_LIMIT = /^max_(output_|completion_)?tokens$/;

const instanceSchema = z.object({ membrane: objectWith<Membrane>('a Membrane instance', 'streamYielding') });
const optionsSchema = z.strictObject({
  model: z.string().min(1),
  maxTokens: z.int().positive().optional(),
  toolMode: z.enum(['native', 'xml']).default('native'),
  thinking: z.looseObject({ enabled: z.boolean(), budgetTokens: z.int().positive().optional() }).optional(),
  temperature: z.number().optional(),
  // A cut is found by the limit that was sent, so that has to be known.
  providerParams: jsonObjectOption
    .refine(
      (fields) => !Object.keys(fields).some((field) => OUTPUT_LIMIT.test(field)),
      'set the output limit with maxTokens',
    )
    .optional(),
  cacheTtl: z.enum(['5m', '1h']).optional(),
});

/** A model reached through an instance of `@animalabs/membrane`, 0.7.1 or later. */
export function fromMembrane(membrane: Membrane, options: MembraneOptions): Model {
  parseOptions('fromMembrane', instanceSchema, { membrane });
  const { toolMode, providerParams, cacheTtl, ...config } = parseOptions('fromMembrane', optionsSchema, options);
  const { model, thinking, maxTokens = defaultMaxTokens(model, thinking?.budgetTokens) } = config;
  const limits = claudeLimits(model);
  const habit = new OpenerHabit();
  const adapter: Model = {
    provider: `membrane-${toolMode}`,
    id: model,
    limits: {
      ...limits,
      // In XML mode a tool's schema is only text.
      ...(toolMode === 'xml' && { toolProblem: undefined }),
      // membrane has no field for a choice, and doesn't say whose dialect `providerParams` would need.
      takesChoice: () => false,
      // Its formatters throw for a document, or drop it without a word.
      pdfBytes: 0,
    },
    open({ name, system, tools, messages, stopSequences }) {
      const mode = toolMode === 'xml' ? xmlMode(name, tools, thinking?.enabled ?? false, habit) : nativeMode(name);
      const request: MembraneRequest = {
        config: { ...config, maxTokens },
        providerParams,
        cacheTtl,
        toolMode,
        assistantParticipant: name,
        messages: mode.history(messages),
      };
      if (system?.trim()) request.system = system;
      if (stopSequences) request.stopSequences = [...stopSequences];
      if (tools.length > 0) {
        request.tools = tools.map((tool) => ({
          name: tool.name,
          description: tool.description,
          inputSchema: { ...tool.inputSchema, type: 'object' },
        }));
      }
      return new MembraneSession(membrane, request, mode);
    },
  };
  // XML mode's scanner reads reasoning itself.
  return toolMode === 'xml' ? adapter : { ...adapter, open: withReasoningTags((context) => adapter.open(context)) };
}
