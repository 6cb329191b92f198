import { spawnSync } from 'node:child_process';
import { expect, test } from 'vitest';

const turnwright = (...args) =>
  spawnSync(process.execPath, ['dist/src/cli/main.js', ...args], { encoding: 'utf8', env: {} });

test('the demo needs no key, says that its model is scripted, and shows what the agent reads after each scene', () => {
  const { status, stdout } = turnwright('demo');
  const [opening, ordinary, cutOff, marked, stopped] = stdout.split(/^\d\. /m);
  expect(status).toBe(0);
  expect(opening).toContain('The model is scripted');
  expect(ordinary).toMatch(/→ waiting_for_tools[^]*→ boundary.committing\s+→ resuming[^]*reads next:\s+moved 3 east/);
  expect(cutOff).toMatch(/completed \(max_tokens\)\s+The agent reads next:\s+Nothing was done: move didn't run/);
  expect(cutOff).not.toMatch(/^ +ran /m);
  expect(marked).toMatch(/reads next:\s+Nothing was done: move its arguments must be one JSON object/);
  expect(stopped).toMatch(
    /→ boundary.ready\s+→ dropped\s+→ finalizing\s+→ stopped[^]*\[turn-interrupted][^]*returned "moved 3 east"/,
  );
});

test.each([
  [['dmeo'], 'there is no command "dmeo"'],
  [['demo', '--fast'], "Unknown option '--fast'"],
])('%j fails with a message and no stack', (args, message) => {
  const { status, stderr } = turnwright(...args);
  expect([status, stderr.includes(message), stderr.includes('    at ')]).toEqual([1, true, false]);
});
