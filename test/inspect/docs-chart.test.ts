import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { turnMachine } from 'turnwright/machines';
import { expect, test } from 'vitest';
import { chartOf } from '../../src/inspect/chart.ts';
import { chartMarkdown } from './chart-markdown.ts';

const PAGE = fileURLToPath(new URL('../../docs/reference/machine.md', import.meta.url));
const BLOCK = /(<!-- chart:begin.*?-->).*(<!-- chart:end -->)/s;

test('the chart in the docs is the machine\'s (if not, run "npm run chart")', async () => {
  const page = readFileSync(PAGE, 'utf8').replaceAll('\r\n', '\n');
  expect(page).toMatch(BLOCK);
  const fresh = page.replace(BLOCK, (_, begin, end) => [begin, chartMarkdown(chartOf(turnMachine)), end].join('\n\n'));
  await expect(fresh).toMatchFileSnapshot(PAGE);
});
