// The SQLite store alone.
import { statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { sqliteStore } from 'turnwright/sqlite';
import { timedRuns } from '../measure.mjs';
import { figure, table } from '../report.mjs';

const message = { role: 'user', kind: 'input', content: [{ type: 'text', text: 'x'.repeat(440) }] };
const record = { scope: 'round', fact: { message } };

async function writerTo(store) {
  const { owner } = await store.claim('main');
  let serial = 0;
  return (parts) => store.write('main', { owner, serial: ++serial, ...parts });
}

export async function measure() {
  const rows = [['One operation', 'Wall µs', 'CPU µs']];
  const time = async (title, count, operation) => {
    const { wall, cpu } = await timedRuns(5, async () => {
      for (let done = 0; done < count; done++) await operation();
    });
    rows.push([title, figure((wall * 1000) / count), figure((cpu * 1000) / count)]);
  };

  for (const synchronous of ['full', 'normal']) {
    const store = sqliteStore(join(tmpdir(), `${synchronous}.db`), { synchronous });
    const write = await writerTo(store);
    await time(`A tool round of three writes, \`synchronous: '${synchronous}'\``, 200, async () => {
      await write({ journal: [record] });
      await write({ journal: [record] });
      await write({ messages: [message, message], clear: ['round'] });
    });
    await store.close();
  }

  const sizes = [];
  for (const length of [200, 200_000]) {
    const path = join(tmpdir(), `${length}.db`);
    const store = sqliteStore(path);
    const write = await writerTo(store);
    for (let count = 0; count < length; count += 200) await write({ messages: Array(200).fill(message) });
    const messages = `${figure(length)} messages`;
    await time(`\`peek\`, ${messages}`, 500, () => store.peek('main'));
    await time(`\`history\`, the last 100 of ${messages}`, 100, () => store.history('main', { from: length - 100 }));
    await time(`\`claim\`, ${messages}`, 200, () => store.claim('main'));
    await store.close();
    await time(`Open, claim, read the last 100 of ${messages}, and close`, 20, async () => {
      const opened = sqliteStore(path);
      await opened.history('main', { from: (await opened.claim('main')).length - 100 });
      await opened.close();
    });
    sizes.push(`${figure(length)} take ${figure(statSync(path).size / 1e6)} MB`);
  }
  return `${table(rows)}\n\nMessages are ${JSON.stringify(message).length} bytes. On disk, ${sizes.join(' and ')}.`;
}
