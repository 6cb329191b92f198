import { toObserver } from 'xstate';
import type { InspectionEvent } from 'xstate';
import { z } from 'zod';
import { DEFAULT_POLICY } from '../../machines/context.ts';
import type { TurnPolicy } from '../../machines/context.ts';
import { turnMachine } from '../../machines/turn.ts';
import type { TurnMachine } from '../../machines/turn.ts';
import { systemClock } from '../clock.ts';
import type { Clock } from '../clock.ts';
import type { Model } from '../models/model.ts';
import { functionOption, objectWith, parseOptions } from '../options.ts';
import { systemOf } from '../driver/offer.ts';
import type { Hooks } from './hooks.ts';
import { privateRoles, rolesThatDelayWords } from '../speech/route.ts';
import { MemoryStore } from '../stores/memory.ts';
import type { Store } from '../stores/store.ts';
import { spillKey } from '../tools/spill.ts';
import { toolboxOf, toolsOption } from '../tools/toolbox.ts';
import type { Toolbox, Tools } from '../tools/toolbox.ts';
import type { QueuePolicy } from '../../machines/queue/context.ts';
import { guarded, safeLogger } from '../callbacks.ts';
import type { Logger } from '../callbacks.ts';
import type { AgentOptions, Channels, SpeechOptions } from './options.ts';
import { summarize } from '../conversation/strategies.ts';
import type { ContextStrategy } from '../conversation/strategies.ts';

/** An agent's options, checked, with every default filled in. */
export interface Settings {
  name: string;
  model: Model;
  fallbacks: readonly Model[];
  system: string | undefined;
  toolSets: readonly Tools[];
  toolbox: Toolbox;
  hooks: Hooks;
  /** How many agents' calls it is inside. */
  depth: number;
  store: Store;
  ownsStore: boolean;
  conversation: string;
  policy: TurnPolicy;
  queuePolicy: QueuePolicy;
  inlineCap: number;
  savedResult: (callId: string) => Promise<string | undefined>;
  retry: { baseMs: number; maxMs: number; silenceMs: number; stallMs: number };
  speech: Required<Omit<SpeechOptions, 'channels'>> &
    Pick<SpeechOptions, 'channels'> & { configured: boolean; needsChannel: boolean };
  context: { strategy: ContextStrategy } | undefined;
  resultGuard: boolean;
  /** A one-shot run's: its words are not speech. */
  throwAway: boolean;
  logger: Logger;
  inspect: ((event: InspectionEvent) => void) | undefined;
  clock: Clock;
  machine: TurnMachine;
}

const ROUTING_RETRIES = 2;
const NO_HOOKS: Hooks = {};
const DEFAULT_LOGGER = safeLogger(console);

let defaultStrategy: ContextStrategy | undefined;

const model = objectWith<Model>('a model', 'open');
const count = z.int().positive();
const countOrOff = z.union([count, z.literal(Infinity)], 'expected a positive integer or Infinity');
const duration = z.number().nonnegative();

const agentOptions = z.strictObject({
  model,
  fallbacks: z.array(model).default([]),
  name: z.string().min(1).default('agent'),
  system: z.string().optional(),
  tools: toolsOption.default({}),
  allowedTools: z.array(z.string()).optional(),
  store: objectWith<Store>('a store', 'claim', 'write', 'history').optional(),
  conversation: z.string().min(1).default('main'),
  limits: z
    .strictObject({
      rounds: countOrOff.default(DEFAULT_POLICY.limits.rounds),
      tokens: count.optional(),
      timeMs: z.number().positive().optional(),
      repeats: z.int().min(2).optional(),
      answers: count.default(DEFAULT_POLICY.limits.answers),
      refusedRounds: countOrOff.default(DEFAULT_POLICY.limits.refusedRounds),
      concurrency: count.default(DEFAULT_POLICY.concurrency),
      inlineCap: countOrOff.default(24_000),
    })
    .prefault({}),
  retry: z
    .strictObject({
      retries: z.int().nonnegative().default(DEFAULT_POLICY.retries),
      baseMs: duration.default(500),
      maxMs: duration.default(8000),
      longestWaitMs: duration.default(DEFAULT_POLICY.longestWaitMs),
      silenceMs: z.number().positive().default(300_000),
      stallMs: z.number().positive().default(1_800_000),
    })
    .prefault({}),
  speech: z
    .strictObject({
      routing: z.enum(['locus', 'explicit', 'hybrid', 'disabled']).default('locus'),
      thinkText: z.enum(['public', 'private']).default('public'),
      channels: z
        .union(
          [objectWith<Channels>('channels', 'publish'), functionOption<() => Channels | undefined>()],
          'expected an object with publish(), or a function that returns one',
        )
        .optional(),
      publishTimeoutMs: z.number().positive().default(10_000),
      autoContinue: z.int().nonnegative().default(0),
    })
    .prefault({}),
  context: z
    .union(
      [
        z.literal(false),
        z.strictObject({ strategy: functionOption<ContextStrategy>().optional(), budget: count.optional() }),
      ],
      'expected false, or an object with a strategy function and a positive budget',
    )
    .default({}),
  resultGuard: z.boolean().default(true),
  hooks: z
    .strictObject({
      beforeRequest: functionOption<Hooks['beforeRequest']>(),
      beforeCall: functionOption<Hooks['beforeCall']>(),
      afterCall: functionOption<Hooks['afterCall']>(),
    })
    .partial()
    .optional(),
  logger: objectWith<Logger>('a logger', 'warn', 'error').optional(),
  inspect: z
    .union(
      [functionOption<(event: InspectionEvent) => unknown>(), objectWith<{ next(): void }>('an observer', 'next')],
      'expected a function or an observer',
    )
    .optional(),
  clock: objectWith<Clock>('a clock', 'now', 'after').optional(),
  machine: objectWith<TurnMachine>('a machine', 'provide').optional(),
});

export function toSettings(options: AgentOptions): Settings {
  const parsed = parseOptions('createAgent', agentOptions, options);
  const { name, model, fallbacks, conversation, context, speech, store = new MemoryStore() } = parsed;
  const { concurrency, inlineCap, ...limits } = parsed.limits;
  const { retries, longestWaitMs, ...retry } = parsed.retry;
  const logger = parsed.logger ? safeLogger(parsed.logger) : DEFAULT_LOGGER;
  const inspector = parsed.inspect && toObserver<InspectionEvent>(parsed.inspect).next;

  const toolSets = Array.isArray(parsed.tools) ? parsed.tools : [parsed.tools];
  const toolbox = toolboxOf('createAgent', toolSets, parsed.allowedTools, inlineCap);
  for (const each of [model, ...fallbacks]) each.checkTools?.(toolbox.specs);

  // The context is JSON, which has no Infinity, so a limit that is off is left out.
  const turnLimits = Object.entries({ ...DEFAULT_POLICY.limits, ...limits });
  return {
    name: name.toWellFormed(),
    model,
    fallbacks,
    system: systemOf(parsed.system),
    toolSets,
    toolbox,
    hooks: parsed.hooks ?? NO_HOOKS,
    depth: 0,
    store,
    ownsStore: !parsed.store,
    conversation,
    policy: {
      limits: Object.fromEntries(turnLimits.filter(([, limit]) => Number.isFinite(limit))),
      concurrency,
      retries,
      longestWaitMs,
      fallbacks: fallbacks.length,
      compacts: context !== false,
      contextBudget: context ? context.budget : undefined,
      wordsWaitFor: rolesThatDelayWords(speech.routing),
      // Where nothing is published, no call comes too late to keep words private.
      privateRoles: speech.routing === 'disabled' ? [] : privateRoles(speech.thinkText),
    },
    queuePolicy: {
      routingRetries: speech.routing === 'locus' ? 0 : ROUTING_RETRIES,
      autoContinue: speech.autoContinue,
      wakes: true,
    },
    inlineCap,
    savedResult: (callId) => store.attachment(conversation, spillKey(callId)),
    retry,
    speech: {
      ...speech,
      configured: options.speech !== undefined,
      needsChannel: !!speech.channels || speech.routing === 'explicit',
    },
    context: context ? { strategy: context.strategy ?? (defaultStrategy ??= summarize()) } : undefined,
    resultGuard: parsed.resultGuard,
    throwAway: false,
    logger,
    inspect: inspector && guarded(logger, 'the inspector', inspector),
    clock: parsed.clock ?? systemClock,
    machine: parsed.machine ?? turnMachine,
  };
}

/** The same agent in a conversation of its own, which posts nothing and starts no further turn. */
export function throwAwaySettings(options: AgentOptions, store?: Store): Settings {
  const { thinkText, routing } = options.speech ?? {};
  // Its answer is its result, so it needs no address. Envelopes are still read, or a private one would be returned.
  const speech = { thinkText, routing: routing === 'disabled' ? 'locus' : routing } as const;
  const settings = toSettings({ ...options, store, speech });
  const queuePolicy = { routingRetries: 0, autoContinue: 0, wakes: false };
  return { ...settings, speech: { ...settings.speech, needsChannel: false }, queuePolicy, throwAway: true };
}
