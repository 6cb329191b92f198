import { readFileSync, writeFileSync } from 'node:fs';
import { availableParallelism, cpus, totalmem, type } from 'node:os';

const PAGE = new URL('../../docs/performance.md', import.meta.url);

export const figure = (value) =>
  value.toLocaleString('en-US', value >= 100 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 });

/** Rounded down, so that a ratio which misses its target never reads as reaching it. */
export const times = (ratio) => `${(Math.floor(ratio * 100) / 100).toFixed(2)}×`;

export const verdict = (met) => (met ? 'met' : '**missed**');

/** Markdown, padded so that it reads in a terminal too. The first row is the heading. */
export function table(rows) {
  const widths = rows[0].map((_, column) => Math.max(3, ...rows.map((row) => row[column].length)));
  const rule = widths.map((width, column) => (column === 0 ? '' : ':').padStart(width, '-'));
  const padded = (cell, column) => (column === 0 ? cell.padEnd(widths[0]) : cell.padStart(widths[column]));
  return rows
    .toSpliced(1, 0, rule)
    .map((row) => `| ${row.map(padded).join(' | ')} |`)
    .join('\n');
}

export function machine() {
  const hardware = `${availableParallelism()} cores of ${cpus()[0].model}, ${Math.round(totalmem() / 2 ** 30)} GB`;
  return `Node ${process.versions.node} on ${type()}, ${hardware}, ${new Date().toISOString().slice(0, 10)}.`;
}

/** Replaces what stands between a table's two marker comments. */
export function writeIntoPage(name, text) {
  const [opening, closing] = [`<!-- bench:${name} -->`, `<!-- /bench:${name} -->`];
  const page = readFileSync(PAGE, 'utf8');
  const [start, end] = [page.indexOf(opening), page.indexOf(closing)];
  if (start < 0 || end < start) throw new Error(`docs/performance.md needs ${opening} and then ${closing}`);
  writeFileSync(PAGE, `${page.slice(0, start)}${opening}\n${text}\n${page.slice(end)}`);
}
