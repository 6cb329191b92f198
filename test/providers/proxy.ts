import { once } from 'node:events';
import { createServer, request as forward } from 'node:http';
import { connect } from 'node:net';
import { onTestFinished } from 'vitest';

/** A proxy that lasts as long as the test, and leads only to this stand-in. `asked` lists its requests and tunnels. */
export async function proxyTo(api) {
  const asked = [];
  const server = createServer((incoming, outgoing) => {
    const { url, method, headers } = incoming;
    asked.push(url);
    const onward = forward(api.url + new URL(url, api.url).pathname, { method, headers }, (answer) => {
      answer.pipe(outgoing.writeHead(answer.statusCode, answer.headers));
    });
    incoming.pipe(onward).on('error', () => outgoing.destroy());
  });
  server.on('connect', ({ url }, socket) => {
    asked.push(url);
    socket.on('error', () => {}).write('HTTP/1.1 200 OK\r\n\r\n');
    const onward = connect(Number(new URL(api.url).port), '127.0.0.1').on('error', () => socket.destroy());
    socket.pipe(onward).pipe(socket);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${server.address().port}`, asked, server };
}
