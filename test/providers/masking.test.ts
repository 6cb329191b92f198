import fc from 'fast-check';
import { expect, it } from 'vitest';
import { withoutEchoes } from '../../src/messages/mask.ts';

it('every run of 16 characters that an error shares with the prompt is masked, and nothing else', () => {
  const letters = (minLength, maxLength) => fc.string({ unit: fc.constantFrom(...'abcdé'), minLength, maxLength });
  const property = fc.property(letters(0, 30), letters(1, 40), letters(0, 30), (before, echo, after) => {
    const shown = withoutEchoes(`NO: ${echo}!`, [{ text: before + echo + after }]);
    expect(shown).toBe(echo.length < 16 ? `NO: ${echo}!` : 'NO: […]!');
  });
  fc.assert(property, { seed: 1, numRuns: 1000 });
});

it('an echo is found whether or not it is escaped', () => {
  const text = 'open "C:\\private\\plans" and "burn" them all';
  for (const echo of [text, JSON.stringify(text).slice(1, -1)])
    expect(withoutEchoes(`No: <${echo}`, [`Please ${text} now.`])).toBe('No: <[…]');
});
