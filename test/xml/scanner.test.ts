import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { isJsonObject, parseJson } from '../../src/messages/json.ts';
import { readXmlResponse } from '../../src/messages/xml/read.ts';
import { XmlScanner } from '../../src/messages/xml/scanner.ts';
import { block, head, invoke, parameter, PREFIX } from './script.ts';

const ENDINGS = ['closer', 'clean', 'clean_or_closer', 'cut'] as const;
const SEEDED = { seed: 20_270_102, numRuns: 3000 };

const read = (pieces, ending) =>
  readXmlResponse(
    [pieces].flat().map((text) => ({ type: 'text', text })),
    ending,
    [],
  );

function shownOf(pieces, ending) {
  let shown = '';
  const scanner = new XmlScanner({ text: (delta) => (shown += delta), thinking() {}, retract: () => (shown = '') });
  for (const piece of pieces) scanner.push(piece);
  scanner.end(ending);
  return shown;
}

function splitAt(text, positions) {
  const ends = [...positions.map((at) => at % (text.length + 1)).sort((a, b) => a - b), text.length];
  return ends.map((end, index) => text.slice(ends[index - 1] ?? 0, end));
}

const TAGS = ['', PREFIX].flatMap((prefix) => [
  ...['function_calls', 'function_results', 'thinking', 'invoke', 'parameter'].flatMap((element) => [
    `<${prefix}${element}>`,
    `</${prefix}${element}>`,
  ]),
  head('move', prefix),
  head('bad name', prefix),
  `<${prefix}invoke name='wait' />`,
  `<${prefix}parameter name="steps">`,
  invoke('think', { content: 'x' }, prefix),
]);
const tag = fc.constantFrom(...TAGS);
const noise = fc.constantFrom(' ', '\n', '<', '>', '"', '/', 'word', '7', '<b>', '😀', ' '.repeat(70), 'x'.repeat(600));
const fragment = fc.tuple(tag, fc.nat(30)).map(([whole, length]) => whole.slice(0, length));
const soup = (...parts) => fc.array(fc.oneof(...parts), { maxLength: 30, size: 'max' }).map((all) => all.join(''));
const positions = fc.array(fc.nat(5000), { maxLength: 40, size: 'max' });
const ending = fc.constantFrom(...ENDINGS);

describe('the scanner, on random markup', () => {
  it('gives the same result however the text is split', () => {
    const property = fc.property(soup(tag, tag, noise, fragment), positions, ending, (text, at, how) => {
      const whole = read(text, how);
      expect(read(splitAt(text, at), how)).toEqual(whole);
      expect(read(text.split(''), how)).toEqual(whole);
    });
    fc.assert(property, { ...SEEDED, numRuns: 1000 });
  });

  it('shows the words that it stores, with no block, call or thinking among them', () => {
    const starts =
      /<(antml:)?(function_calls|function_results|invoke name="\w+")>\s*(<[a-z/]|$)|<(antml:)?thinking>|<\/(antml:)?function_calls>/;
    const property = fc.property(soup(tag, tag, noise), positions, ending, (text, at, how) => {
      const words = read(text, how).blocks.flatMap((part) => (part.type === 'text' ? part.text : []));
      expect(shownOf(splitAt(text, at), how).replace(/\s/g, '')).toBe(words.join('').replace(/\s/g, ''));
      for (const segment of words) expect(segment).not.toMatch(starts);
    });
    fc.assert(property, SEEDED);
  });

  it('gives every whole call one JSON object', () => {
    const property = fc.property(soup(tag, tag, noise, fragment), ending, (text, how) => {
      const whole = read(`<function_calls>${head('move')}${text}`, how).blocks.filter(
        (part) => part.type === 'tool_use' && part.whole,
      );
      expect(whole.filter((call) => !isJsonObject(parseJson(call.arguments)))).toEqual([]);
    });
    fc.assert(property, SEEDED);
  });

  it('shows nothing that follows the opener of a block which is never closed', () => {
    const inside = fc.constantFrom(...TAGS.filter((text) => !/<\/.*function_calls>/.test(text)));
    const property = fc.property(soup(inside, noise), positions, (text, at) => {
      const response = `Before.<function_calls>${head('move')}${text}`;
      expect(shownOf(splitAt(response, at), 'cut')).toBe('Before.');
      expect(read(response, 'cut').openBlock).toBe(true);
    });
    fc.assert(property, SEEDED);
  });

  it('never takes part of a value for the whole of it', () => {
    const withoutCloser = fc.constantFrom(...TAGS.filter((text) => !/^<\/.*parameter>/.test(text)));
    const property = fc.property(soup(withoutCloser, noise), (middle) => {
      const value = `from ${middle} to`;
      const { blocks, openBlock } = read(block(`${head('write')}${parameter('text', value)}</invoke>`), 'clean');
      const run = openBlock ? [] : blocks.filter((part) => part.type === 'tool_use' && part.whole);
      expect([[], [{ text: value }]]).toContainEqual(run.map((call) => JSON.parse(call.arguments)));
    });
    fc.assert(property, SEEDED);
  });
});

describe('the scanner, on a value that quotes closers', () => {
  it.each([
    ['the end of the block', '', 'closer'],
    ['another call', `${invoke('move')}</function_calls>`, 'clean'],
  ])('marks its call when words come before %s', (_, rest, how) => {
    const { blocks } = read(`<function_calls>${invoke('write', { text: 'Part' })} and the rest ${rest}`, how);
    expect(blocks[0]).toMatchObject({ name: 'write', whole: false });
  });
});

describe('the scanner, on a huge response', () => {
  it('copies a stretch of nested blocks into arguments only a few times', () => {
    const depth = 2000;
    const text =
      `<function_calls>${head('a')}<parameter name="p">`.repeat(depth) +
      '</parameter></invoke></function_calls>'.repeat(depth - 1);
    const calls = read(text, 'cut').blocks;
    expect(calls.reduce((sum, call) => sum + call.arguments.length, 0)).toBeLessThan(text.length * 10);
  });
});
