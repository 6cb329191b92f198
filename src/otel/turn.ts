import { context, SpanKind, trace } from '@opentelemetry/api';
import type { Attributes, Context, Span, TimeInput } from '@opentelemetry/api';
import type { Turn } from '../agent/turn.ts';
import type { Message } from '../messages/messages.ts';
import { inputMessages, markError, modelAttributes, outputMessages, STOPPED, usageAttributes } from './attributes.ts';
import type { Tracing } from './attributes.ts';
import { CallSpans } from './calls.ts';

/** A sub-agent that is traced itself is heard of twice: first by its own listeners, and then by its parent's. */
const traced = new WeakSet<Turn>();

/** An `invoke_agent` span for the turn, with a `chat` span under it for each request. */
export function traceTurn(tracing: Tracing, agentName: string, turn: Turn, above: Context): void {
  traced.add(turn);
  const { tracer, content, common } = tracing;
  const span = tracer.startSpan(
    `invoke_agent ${agentName}`,
    {
      attributes: { ...common, 'gen_ai.operation.name': 'invoke_agent', 'turnwright.turn.id': turn.id },
    },
    above,
  );
  const inTurn = trace.setSpan(above, span);
  const calls = new CallSpans(tracing, () => inTurn);
  let request: Span | undefined;
  /** When the turn stopped waiting for that request. Why it did can be known only later. */
  let gaveUpAt: number | undefined;
  const inputs: Message[] = [];
  /** What the model has not answered yet. The whole history on every span would grow with its square. */
  let unanswered: Message[] = [];

  const startChat = (provider: string, model: string, own: Attributes, startTime?: TimeInput): Span => {
    const attributes = { ...common, ...modelAttributes(provider, model), 'gen_ai.operation.name': 'chat', ...own };
    return tracer.startSpan(`chat ${model}`, { kind: SpanKind.CLIENT, attributes, startTime }, inTurn);
  };
  const endRequest = (): void => {
    request?.end(gaveUpAt);
    request = gaveUpAt = undefined;
  };
  const isStopped = (): boolean => turn.getSnapshot().context.ending?.reason === 'stopped';

  turn.subscribe((snapshot) => {
    if (request && !snapshot.matches('streaming')) gaveUpAt ??= performance.now();
  });
  turn.on('request', ({ provider, model, attempt }) => {
    request = startChat(provider, model, { 'turnwright.attempt': attempt });
    if (content) request.setAttribute('gen_ai.input.messages', inputMessages(unanswered));
    span.setAttributes(modelAttributes(provider, model));
  });
  turn.on('usage', ({ provider, model, usage, purpose, parent, durationMs = 0, error }) => {
    // A sub-agent's requests are under its own turn.
    if (parent !== undefined) return;
    if (purpose === 'turn') return void request?.setAttributes(usageAttributes(usage));
    const now = performance.now();
    const aside = startChat(
      provider,
      model,
      { 'turnwright.purpose': purpose, ...usageAttributes(usage) },
      now - durationMs,
    );
    if (isStopped()) aside.setAttribute(STOPPED, true);
    else if (error) markError(aside, error, content);
    aside.end(now);
  });
  turn.on('child', ({ callId, agentName: name, turn: child }) => {
    const ofChild = { ...tracing, common: { ...common, 'gen_ai.agent.name': name } };
    if (!traced.has(child)) traceTurn(ofChild, name, child, calls.contextOf(callId) ?? inTurn);
  });
  turn.on('response', ({ message, providerStop, usage }) => {
    request?.setAttributes({ ...usageAttributes(usage), 'gen_ai.response.finish_reasons': [providerStop] });
    if (content) request?.setAttribute('gen_ai.output.messages', outputMessages(message.content, providerStop));
    endRequest();
  });
  turn.on('retry', ({ error }) => {
    if (request) markError(request, error, content);
    endRequest();
  });
  turn.on('approval', ({ callId, name }) => {
    span.addEvent('turnwright.approval', { 'gen_ai.tool.name': name, 'gen_ai.tool.call.id': callId });
  });
  turn.on('tool:started', (event) => calls.start(event));
  turn.on('tool:completed', (event) => calls.end(event, false));
  turn.on('tool:failed', (event) => calls.end(event, isStopped()));
  if (content) {
    turn.on('stored', ({ messages }) => {
      for (const message of messages) {
        if (message.kind === 'input') inputs.push(message);
        if (message.kind === 'response') unanswered = [];
        else unanswered.push(message);
      }
    });
  }
  turn.wrap((work, begin) => {
    const inside = work.type === 'call' ? calls.contextOf(work.callId) : request && trace.setSpan(inTurn, request);
    context.with(inside ?? inTurn, begin);
  });

  turn.on('end', ({ result: { status, stopReason, limit, rounds, usage, speech, error } }) => {
    if (status === 'failed') for (const each of request ? [request, span] : [span]) markError(each, error, content);
    else request?.setAttribute(STOPPED, true);
    endRequest();
    calls.endAll();
    span.setAttributes({
      ...usageAttributes(usage),
      'turnwright.status': status,
      'turnwright.stop_reason': stopReason,
      'turnwright.limit': limit,
      'turnwright.rounds': rounds,
    });
    if (content) span.setAttribute('gen_ai.input.messages', inputMessages(inputs));
    if (content && speech)
      span.setAttribute('gen_ai.output.messages', outputMessages([{ type: 'text', text: speech }], stopReason));
    span.end();
  });
}
