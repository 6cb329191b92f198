// A server on the official SDK, for what the reference servers never do. Run by itself, it speaks stdio.
import { fileURLToPath } from 'node:url';
import { Server } from '@modelcontextprotocol/server';
import { serveStdio } from '@modelcontextprotocol/server/stdio';

const PAGE = 3;
const OWN_TOOLS = ['reply', 'throw', 'wait', 'waits', 'pid', 'exit', 'flood'].map((name) => ({
  name,
  annotations: { readOnlyHint: name.startsWith('wait') },
}));

export function scriptedServer({ instructions, tools = OWN_TOOLS, waits = { started: 0, cancelled: 0 } } = {}) {
  const server = new Server(
    { name: 'scripted', version: '1.0.0' },
    { capabilities: { tools: { listChanged: true } }, instructions },
  );
  const listed = tools.map((tool) => ({ inputSchema: { type: 'object' }, ...tool }));
  const say = (value) => ({ content: [{ type: 'text', text: JSON.stringify(value) }] });
  server.setRequestHandler('tools/list', ({ params }) => {
    const end = Number(params?.cursor ?? 0) + PAGE;
    return { tools: listed.slice(end - PAGE, end), ...(end < listed.length && { nextCursor: String(end) }) };
  });
  server.setRequestHandler('tools/call', async ({ params: { name, arguments: input } }, { mcpReq }) => {
    const { signal, notify, _meta: meta } = mcpReq;
    if (name === 'become') {
      listed.splice(0, Infinity, ...input.tools);
      const params = { progressToken: meta?.progressToken, progress: 1, total: 2, message: 'Half.' };
      await notify({ method: 'notifications/progress', params });
      await server.sendToolListChanged();
      return say('changed');
    }
    if (name === 'reply') return input;
    if (name === 'throw') throw new Error(input.message);
    if (name === 'waits') return say(waits);
    if (name === 'pid') return say(process.pid);
    if (name === 'flood') return say('x'.repeat(11e6));
    if (name === 'exit') process.exit(1);
    if (name !== 'wait') return say({ name, input });
    waits.started++;
    return new Promise(() => signal.addEventListener('abort', () => waits.cancelled++));
  });
  return server;
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const { legacy, ...options } = JSON.parse(process.argv[2] ?? '{}');
  serveStdio(() => scriptedServer(options), { legacy });
}
