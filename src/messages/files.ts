import { fromBase64 } from '../platform/base64.ts';
import type { Content, FileBlock, Media, TextBlock } from './blocks.ts';
import { isBase64, readImage } from './images.ts';
import { clip } from './quote.ts';
import { fileText } from './texts/results.ts';

export const PDF = 'application/pdf';

/** 20 MiB, in base64 characters. With its message, that still fits Anthropic's 32 MB request. */
const LARGEST_FILE = Math.ceil((20 * 1024 * 1024) / 3) * 4;
const LONGEST_NAME = 200;
const PDF_START = /^\s*%PDF-/;
const TEXT_TYPE = /^(text\/[\w.+-]{1,60}|application\/([\w.-]{1,60}\+)?(json|xml|yaml))(?=;|$)/;

/** A block as it is given, before anything is known of its data. */
export interface GivenMedia {
  type: 'image' | 'file';
  data: string;
  mediaType?: unknown;
  name?: unknown;
}

/** An image or a file that providers accept, or why this isn't one. What it is, is read from its data. */
export function readMedia({ type, data, mediaType, name }: GivenMedia): Media | string {
  const claimed = String(mediaType).toLowerCase();
  if (type === 'image') return readImage(data);
  if (data.length > LARGEST_FILE) return 'it is over 20 MB';
  if (!isBase64(data)) return 'its data is not base64';
  const named = typeof name === 'string' && name.trim() ? { name: clip(name, LONGEST_NAME).toWellFormed() } : {};
  const head = new TextDecoder().decode(fromBase64(data.slice(0, 1024)));
  if (PDF_START.test(head)) return { type, mediaType: PDF, data, ...named };
  // Often a page that came in place of the download.
  if (claimed.startsWith(PDF)) return 'it is not a PDF';
  const text = decoded(data);
  if (text === undefined) {
    const image = readImage(data);
    return typeof image !== 'string' || claimed.startsWith('image/')
      ? image
      : 'it is not a PDF, an image or UTF-8 text';
  }
  return text.trim()
    ? { type, mediaType: TEXT_TYPE.exec(claimed)?.[0] ?? 'text/plain', data, ...named }
    : 'it is empty';
}

export function isTextFile(block: Content): block is FileBlock {
  return block.type === 'file' && block.mediaType !== PDF;
}

/** Every model takes text, so a text file is sent as that, and meets the same guards as any other. */
export function asText({ name, mediaType, data }: FileBlock): TextBlock {
  return { type: 'text', text: fileText(name, mediaType, decoded(data)?.replaceAll('\r\n', '\n') ?? '') };
}

/** Undefined for binary data. Windows saves some text as UTF-16, with a mark that says so. */
function decoded(data: string): string | undefined {
  try {
    const bytes = fromBase64(data);
    const encoding = bytes[0] === 0xff && bytes[1] === 0xfe ? 'utf-16le' : 'utf-8';
    const text = new TextDecoder(encoding, { fatal: true }).decode(bytes);
    return text.includes('\0') ? undefined : text;
  } catch {
    return undefined;
  }
}
