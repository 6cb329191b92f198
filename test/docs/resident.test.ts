import { execFileSync } from 'node:child_process';
import { expect, test } from 'vitest';

test('the resident example posts in two channels, and keeps its private words', () => {
  expect(execFileSync(process.execPath, ['docs/examples/resident.mjs'], { encoding: 'utf8' }).split('\n')).toEqual([
    '#general <Ada> Is the build green?',
    '#general <resident> Let me check.',
    '#general <resident> It is red. I have told the developers.',
    '#dev <resident> The build fails in parser.test.ts.',
    '#dev <Bo> Ada, I am on it.',
    '    (private) That was not meant for me.',
    '',
  ]);
});
