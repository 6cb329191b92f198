import { context, trace } from '@opentelemetry/api';
import type { Tracer } from '@opentelemetry/api';
import { z } from 'zod';
import type { Agent } from '../agent/agent.ts';
import { objectWith, parseOptions } from '../options.ts';
import { CallSpans } from './calls.ts';
import { traceTurn } from './turn.ts';

/** What `traceAgent` takes. */
export interface TraceOptions {
  /** Default: the global provider's tracer named `turnwright`. */
  tracer?: Tracer;
  /** Records messages, thinking, arguments, results and errors' own words, private ones included. Default false. */
  content?: boolean;
  /** Recorded as `gen_ai.conversation.id`. */
  conversationId?: string;
}

const optionsSchema = z.strictObject({
  agent: objectWith<Agent>('an agent', 'on', 'send'),
  tracer: objectWith<Tracer>('a tracer', 'startSpan').default(() => trace.getTracer('turnwright')),
  content: z.boolean().default(false),
  conversationId: z.string().min(1).optional(),
});

/** Records spans for an agent's turns, requests and calls. Returns a function after which no new turn or call is traced. */
export function traceAgent(agent: Agent, options: TraceOptions = {}): () => void {
  const { tracer, content, conversationId } = parseOptions('traceAgent', optionsSchema, { ...options, agent });
  const common = { 'gen_ai.agent.name': agent.name, 'gen_ai.conversation.id': conversationId };
  const tracing = { tracer, content, common };
  const byHand = new CallSpans(tracing, () => context.active());
  let tracingNew = true;
  const stops = [
    agent.on('turn', (turn) => traceTurn(tracing, agent.name, turn, context.active())),
    agent.on('tool:started', (event) => byHand.start(event)),
  ];
  // These two stay, so that a call that is running when tracing stops still has its span ended.
  for (const type of ['tool:completed', 'tool:failed'] as const) {
    agent.on(type, (event) => {
      if (tracingNew || byHand.contextOf(event.callId)) byHand.end(event, false);
      byHand.forget(event.callId);
    });
  }
  return () => {
    tracingNew = false;
    for (const stop of stops) stop();
  };
}
