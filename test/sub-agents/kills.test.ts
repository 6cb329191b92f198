import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import { resultsOf } from '../harness.ts';
import { newPath, open } from '../stores/fixtures.ts';

function live(path, order, killAfter = 0) {
  const program = new URL('host.mjs', import.meta.url).pathname;
  const { signal, stdout } = spawnSync(process.execPath, [program, path, order, String(killAfter)], {
    encoding: 'utf8',
  });
  return signal ?? JSON.parse(stdout);
}

// At ten pairs of writes: KILLS=all npx vitest run test/sub-agents/kills
const pairs = process.env.KILLS ? Array.from({ length: 10 }, (_, at) => [at + 1, 10 - at]) : [[9, 7]];

it.each(pairs)(
  'repeats no call when killed at write %i before an approval, and at write %i after it',
  async (before, after) => {
    const path = newPath();
    expect(live(path, 'send', before)).toBe('SIGKILL');
    expect(live(path, 'resume').stopReason).toBe('parked');
    expect(live(path, 'approve', after)).toBe('SIGKILL');
    expect(live(path, 'approve')).toMatchObject({ speech: 'Shipped.', usage: { inputTokens: 50 } });
    expect(resultsOf(await open(path).history('main'))).toMatchObject([{ content: 'Paid.' }]);
    const effects = readFileSync(`${path}.log`, 'utf8').trim().split('\n');
    expect(effects).toEqual([...new Set(effects)]);
  },
  60_000,
);
