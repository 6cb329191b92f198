import { styleText } from 'node:util';

/** Control characters but tab and newline, and those that reorder the text around them. */
const UNPRINTABLE = /[^\P{Cc}\t\n]|[\u202a-\u202e\u2066-\u2069]/gu;

/** What a terminal draws as nothing, or as an ordinary space. */
const INVISIBLE = /[\p{Cf}\p{Default_Ignorable_Code_Point}]|[^\P{Z} ]/gu;

let outputLost: (error: NodeJS.ErrnoException) => void = () => {};

/** Says what to do, from now on, when the output can't be written: a reader such as `head` has left, or the disk is full. */
export function whenOutputIsLost(handler: typeof outputLost): void {
  for (const stream of [process.stdout, process.stderr]) stream.off('error', outputLost).on('error', handler);
  outputLost = handler;
}

/** Text from a model, tool or store, with whatever a terminal would obey written as an escape. */
export function printable(text: string): string {
  return text.replace(UNPRINTABLE, escaped);
}

/** JSON in which every character can be seen, for a person who must vouch for it. */
export function visibleJson(value: unknown): string {
  return JSON.stringify(value).replace(INVISIBLE, escaped);
}

function escaped(character: string): string {
  return character.replace(/[^]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

/** Colours text, unless the output isn't a terminal or the user has turned colour off. */
export function paint(
  style: Parameters<typeof styleText>[0],
  text: string,
  stream: NodeJS.WriteStream = process.stdout,
): string {
  return stream.isTTY && stream.hasColors() ? styleText(style, text, { validateStream: false }) : text;
}
