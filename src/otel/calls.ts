import { trace } from '@opentelemetry/api';
import type { Context, Span } from '@opentelemetry/api';
import type { ToolEvent } from '../agent/events.ts';
import { textOf } from '../messages/blocks.ts';
import { markFailed, STOPPED } from './attributes.ts';
import type { Tracing } from './attributes.ts';

type EventOf<Type> = Extract<ToolEvent, { type: Type }>;

/** A refused call's name is whatever the model wrote, and counts as content unless a tool could have it. */
const TOOL_NAME = /^[\w-]{1,128}$/;

/** An `execute_tool` span for each call. A call that never started gets one of no length. */
export class CallSpans {
  readonly #tracing: Tracing;
  readonly #root: () => Context;
  /** Kept past a call's end, since a call that it made can be refused later. */
  readonly #contexts = new Map<string, Context>();
  readonly #open = new Map<string, Span>();

  constructor(tracing: Tracing, root: () => Context) {
    this.#tracing = tracing;
    this.#root = root;
  }

  contextOf(callId: string): Context | undefined {
    return this.#contexts.get(callId);
  }

  start(event: EventOf<'tool:started' | 'tool:failed' | 'tool:completed'>): Span {
    const { tracer, content, common } = this.#tracing;
    const { callId, parent } = event;
    const name = TOOL_NAME.test(event.name) ? event.name : undefined;
    const above = (parent === undefined ? undefined : this.#contexts.get(parent)) ?? this.#root();
    const attributes = {
      ...common,
      'gen_ai.operation.name': 'execute_tool',
      'gen_ai.tool.name': name,
      'gen_ai.tool.type': 'function',
      'gen_ai.tool.call.id': callId,
    };
    const span = tracer.startSpan(name ? `execute_tool ${name}` : 'execute_tool', { attributes }, above);
    if (content && 'input' in event) {
      const marker = 'unparseableInput' in event ? event.unparseableInput : undefined;
      span.setAttribute('gen_ai.tool.call.arguments', marker ?? JSON.stringify(event.input));
    }
    this.#contexts.set(callId, trace.setSpan(above, span));
    this.#open.set(callId, span);
    return span;
  }

  end(event: EventOf<'tool:completed' | 'tool:failed'>, stopped: boolean): void {
    const { content } = this.#tracing;
    const span = this.#open.get(event.callId) ?? this.start(event);
    if (event.type === 'tool:completed') {
      if (content) span.setAttribute('gen_ai.tool.call.result', textOf(event.content));
    } else if (stopped) span.setAttribute(STOPPED, true);
    else markFailed(span, event.refused ? 'refused' : 'tool_error', content ? event.error : undefined);
    span.end();
    this.#open.delete(event.callId);
  }

  /** For calls outside any turn, which would otherwise be remembered for as long as the agent lives. */
  forget(callId: string): void {
    this.#contexts.delete(callId);
  }

  /** For calls that their turn left with no result, as a parked one does. */
  endAll(): void {
    for (const span of this.#open.values()) span.setAttribute(STOPPED, true).end();
    this.#open.clear();
  }
}
