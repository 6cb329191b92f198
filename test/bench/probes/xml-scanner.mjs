// The XML scanner alone, on hostile text of two sizes.
import { readXmlResponse } from '../../../dist/src/messages/xml/read.js';
import { timedRuns } from '../measure.mjs';
import { figure, table } from '../report.mjs';
import { piecesOf } from '../script.mjs';

const VALUE = '<function_calls><invoke name="a"><parameter name="p">';
const KINDS = {
  'plain words': ['', 'The robot went east. '],
  'only `<`': ['', '<'],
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

const SIZES = {
  '200 kB in deltas of 16': [2e5, 16],
  '2 MB in deltas of 16': [2e6, 16],
  '2 MB at once': [2e6, 4e6],
};

export async function measure() {
  const rows = [['CPU ms for one pass', ...Object.keys(SIZES)]];
  for (const [kind, [start, unit]] of Object.entries(KINDS)) {
    const row = [kind];
    for (const [size, deltaSize] of Object.values(SIZES)) {
      const deltas = piecesOf(start + unit.repeat(size / unit.length), deltaSize).map((text) => ({
        type: 'text',
        text,
      }));
      row.push(figure((await timedRuns(3, () => readXmlResponse(deltas, 'cut', []))).cpu));
    }
    rows.push(row);
  }
  return table(rows);
}
