// Times the XML scanner on hostile text of two sizes. Run `npm run build`, then `node test/xml/bench.mjs`.
import { readXmlResponse } from '../../dist/src/rounds/xml/read.js';

const VALUE = '<function_calls><invoke name="a"><parameter name="p">';
const KINDS = {
  'plain words': ['', 'The robot went east. '],
  'only <': ['', '<'],
  'unfinished openers': ['', '<function_call'],
  'mentioned openers': ['', '<function_calls> x '],
  'whitespace after an opener': ['<function_calls>', ' '],
  'heads that never end': ['<function_calls>', `<invoke name="${'a'.repeat(600)}`],
  'blocks opened inside values': ['', VALUE],
  'whole blocks inside a value': [VALUE, '<function_calls><invoke name="b"/></function_calls>'],
  'thinking and results inside a value': [VALUE, '<thinking>a</thinking><function_results>b</function_results>'],
  'whole calls': ['', '<function_calls><invoke name="a"><parameter name="p">1</parameter></invoke></function_calls>'],
  'unclosed thinking': ['', '<thinking><function_calls><invoke name="a">'],
};

function milliseconds([start, unit], size, deltaSize) {
  const text = start + unit.repeat(size / unit.length);
  const deltas = Array.from({ length: Math.ceil(text.length / deltaSize) }, (_, index) => ({
    type: 'text',
    text: text.slice(index * deltaSize, (index + 1) * deltaSize),
  }));
  const runs = Array.from({ length: 3 }, () => {
    const before = process.cpuUsage();
    readXmlResponse(deltas, 'cut', []);
    const { user, system } = process.cpuUsage(before);
    return (user + system) / 1000;
  });
  return Math.round(Math.min(...runs) * 10) / 10;
}

const row = (kind) => ({
  '1 MB in deltas of 16': milliseconds(kind, 1e6, 16),
  '10 MB in deltas of 16': milliseconds(kind, 1e7, 16),
  '1 MB at once': milliseconds(kind, 1e6, 2e7),
  '10 MB at once': milliseconds(kind, 1e7, 2e7),
});
console.log('CPU milliseconds, best of 3');
console.table(Object.fromEntries(Object.entries(KINDS).map(([name, kind]) => [name, row(kind)])));
