import { INTERNAL_ERROR, isJSONRPCRequest, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import type { Transport } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import type { HttpServer, StdioServer } from './config.ts';

export function overHttp({ url, headers }: HttpServer): Transport {
  const transport = new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers } });
  const send = transport.send.bind(transport);
  // The client would go on waiting for an answer whose stream is gone. It ignores this one if the real one came.
  transport.send = (message, options) => {
    if (!isJSONRPCRequest(message) || message.method !== 'tools/call') return send(message, options);
    const error = { code: INTERNAL_ERROR, message: 'The connection was lost before the server answered' };
    const onRequestStreamEnd = (): void => transport.onmessage?.({ jsonrpc: '2.0', id: message.id, error });
    return send(message, { ...options, onRequestStreamEnd });
  };
  return transport;
}

export function overStdio({ command, args = [], env, cwd }: StdioServer, onStderr: (text: string) => void): Transport {
  const transport = new StdioClientTransport({ command, args: [...args], env, cwd, stderr: 'pipe' });
  const decoder = new TextDecoder();
  transport.stderr?.on('data', (bytes: Uint8Array) => onStderr(decoder.decode(bytes, { stream: true })));
  // Only the first `close` waits for the process to end, and after a failed start the client doesn't await its own.
  const close = transport.close.bind(transport);
  let closed: Promise<void> | undefined;
  transport.close = () => (closed ??= close());
  return transport;
}
