import { z } from 'zod';
import { objectWith, parseOptions } from '../../options.ts';
import type { Model } from '../model.ts';
import type { Membrane, MembraneRequest } from './contract.ts';
import { nativeMode } from './native.ts';
import { MembraneSession } from './session.ts';
import { xmlMode } from './xml.ts';

export type { Membrane } from './contract.ts';

/** What `fromMembrane` takes. */
export interface MembraneOptions {
  model: string;
  /** The output limit of one response. Defaults to 16,384. */
  maxTokens?: number;
  /** Defaults to `native`. `xml` needs membrane's XML formatter, and a model that accepts prefill. */
  toolMode?: 'native' | 'xml';
}

const instanceSchema = z.object({ membrane: objectWith<Membrane>('a Membrane instance', 'streamYielding') });
const optionsSchema = z.strictObject({
  model: z.string().min(1),
  maxTokens: z.int().positive().default(16_384),
  toolMode: z.enum(['native', 'xml']).default('native'),
});

/** A model reached through an instance of `@animalabs/membrane`, 0.7.1 or later. */
export function fromMembrane(membrane: Membrane, options: MembraneOptions): Model {
  parseOptions('fromMembrane', instanceSchema, { membrane });
  const { model, maxTokens, toolMode } = parseOptions('fromMembrane', optionsSchema, options);
  return {
    provider: `membrane-${toolMode}`,
    id: model,
    open({ name, system, tools, messages, stopSequences }) {
      const mode = toolMode === 'xml' ? xmlMode(name, tools) : nativeMode(name);
      const request: MembraneRequest = {
        config: { model, maxTokens },
        toolMode,
        assistantParticipant: name,
        messages: mode.history(messages),
      };
      if (system?.trim()) request.system = system;
      if (stopSequences) request.stopSequences = [...stopSequences];
      if (tools.length > 0) {
        request.tools = tools.map((tool) => ({ ...tool, inputSchema: { ...tool.inputSchema, type: 'object' } }));
      }
      return new MembraneSession(membrane, request, mode);
    },
  };
}
