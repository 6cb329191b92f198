import { Chat } from '@ai-sdk/react';
import {
  DefaultChatTransport,
  isToolUIPart,
  lastAssistantMessageIsCompleteWithApprovalResponses,
  lastAssistantMessageIsCompleteWithToolCalls,
  validateUIMessages,
} from 'ai';
import { createAgent, memoryStore } from 'turnwright';
import { scriptedModel } from 'turnwright/testing';
import { chatHandler } from 'turnwright/ui';
import { expect, onTestFinished } from 'vitest';

/** Two instances on one store, which take requests in turn. No request leaves the process. */
export function site(scripts = [], { handler = {}, ...options } = {}) {
  const model = scriptedModel(scripts);
  const store = memoryStore();
  const [errors, logged, requests, bodies] = [[], [], [], []];
  const logger = { warn: (line) => logged.push(line), error: (line) => logged.push(line) };
  const agent = (conversation = 'c') =>
    createAgent({ model, store, conversation, logger, retry: { baseMs: 0 }, ...options });
  const instance = () =>
    chatHandler({ agent: (_, id) => agent(id), onError: (error) => errors.push(error), ...handler });
  const instances = [instance(), instance()];
  onTestFinished(() => Promise.all(instances.map(({ close }) => close({ graceMs: 0 }))));

  async function fetch(path, init) {
    const at = requests.push(`${init?.method ?? 'GET'} ${path}`) - 1;
    const response = await instances[at % 2](new Request(new URL(path, 'http://localhost'), init));
    bodies[at] = '';
    const copy = new TransformStream({
      transform: (bytes, to) => ((bodies[at] += Buffer.from(bytes)), to.enqueue(bytes)),
    });
    return new Response(response.body?.pipeThrough(copy, { signal: init?.signal }), response);
  }
  const stored = async () => (await fetch('/api/chat/c')).json();

  return {
    model,
    store,
    agent,
    errors,
    logged,
    requests,
    fetch,
    stored,
    instances,
    heard: () => bodies.join('\n'),
    post: (body, init) =>
      fetch('/api/chat', {
        method: 'POST',
        headers: { 'content-type': 'application/json' },
        body: JSON.stringify({ id: 'c', ...body }),
        ...init,
      }),
    /** Replaces both instances. */
    deploy: (graceMs) =>
      Promise.all(instances.splice(0, 2, instance(), instance()).map(({ close }) => close({ graceMs }))),
    /** What `useChat` wraps, loaded as a page would load it. */
    tab: async (more = {}) =>
      new Chat({
        id: 'c',
        messages: await stored(),
        transport: new DefaultChatTransport({ fetch }),
        sendAutomaticallyWhen: (chat) =>
          lastAssistantMessageIsCompleteWithApprovalResponses(chat) ||
          lastAssistantMessageIsCompleteWithToolCalls(chat),
        ...more,
      }),
    /** The tab comes to show these lines, and so would a reload. */
    shows: async (tab, lines) => {
      await expect
        .poll(() => [linesOf(tab.messages), tab.status], { timeout: 10_000, interval: 5 })
        .toEqual([lines, 'ready']);
      const messages = await stored();
      expect(linesOf(messages)).toEqual(lines);
      const said = tab.messages.filter(({ parts }) => parts.length > 0);
      expect(said.map(({ id }) => id)).toEqual(messages.map(({ id }) => id));
      await validateUIMessages({ messages });
      await validateUIMessages({ messages: said });
    },
  };
}

export function linesOf(messages) {
  return messages.flatMap(({ role, parts }) =>
    parts.flatMap((part) => {
      if (isToolUIPart(part))
        return `${part.type} ${part.state}${part.output === undefined ? '' : ` ${JSON.stringify(part.output)}`}`;
      return part.type === 'step-start' ? [] : `${role}: ${part.text ?? part.mediaType}`;
    }),
  );
}

export const until = (tab, line) =>
  expect.poll(() => linesOf(tab.messages), { timeout: 10_000, interval: 5 }).toContain(line);
export const user = (text, id = 'u1') => ({ id, role: 'user', parts: [{ type: 'text', text }] });
