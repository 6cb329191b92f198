import { type ImageMeta, imageMeta } from 'image-meta';
import { fromBase64 } from '../platform/base64.ts';
import type { ImageBlock } from './blocks.ts';

/** The strictest limit among the providers, in base64 characters. */
const LARGEST_IMAGE = 5 * 1024 * 1024;

const MEDIA_TYPES = new Map<unknown, ImageBlock['mediaType']>([
  ['png', 'image/png'],
  ['jpg', 'image/jpeg'],
  ['gif', 'image/gif'],
  ['webp', 'image/webp'],
]);

/** How many characters of base64 to decode, in turn. Only a JPEG needs more than the first: its size follows its metadata. */
const HEADS = [1024, 128 * 1024, Infinity];
const JPEG_START = '/9j/';

/**
 * An image that providers accept, or why this isn't one. A bad image in history would fail every later request,
 * and so would a wrong media type, which is why that is read from the data.
 */
export function readImage(data: string): ImageBlock | string {
  if (data.length > LARGEST_IMAGE) return 'it is over 5 MB as base64';
  if (!isBase64(data)) return 'its data is not base64';
  const mediaType = MEDIA_TYPES.get(headerOf(data)?.type);
  return mediaType ? { type: 'image', mediaType, data } : 'it is not a PNG, JPEG, GIF or WebP';
}

/** In pixels. Only the header is decoded. */
export function sizeOf({ data }: ImageBlock): { width: number; height: number } | undefined {
  const header = headerOf(data);
  return header && { width: header.width, height: header.height };
}

function headerOf(data: string): ImageMeta | undefined {
  for (const length of HEADS) {
    try {
      const header = imageMeta(fromBase64(data.slice(0, length)));
      return MEDIA_TYPES.has(header.type) && header.height > 0 ? header : undefined;
    } catch {
      if (!data.startsWith(JPEG_START)) break;
    }
  }
  return undefined;
}

/** Decoding is several times faster than a pattern. It skips white space and padding, so the lengths must agree too. */
export function isBase64(data: string): boolean {
  const padding = data.endsWith('==') ? 2 : Number(data.endsWith('='));
  try {
    return data.length % 4 === 0 && atob(data).length === (data.length / 4) * 3 - padding;
  } catch {
    return false;
  }
}
