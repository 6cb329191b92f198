import type { ImageBlock } from './blocks.ts';

/** The strictest limit among the providers, in base64 characters. */
const LARGEST_IMAGE = 5 * 1024 * 1024;

/** How each format's first bytes read in base64. */
const SIGNATURES = { iVBOR: 'image/png', '/9j/': 'image/jpeg', R0lG: 'image/gif', UklG: 'image/webp' } as const;

/**
 * An image that providers accept, or why this isn't one. A bad image in history would fail every later request,
 * and so would a wrong media type, which is why that is read from the data.
 */
export function readImage(data: string): ImageBlock | string {
  if (data.length > LARGEST_IMAGE) return 'it is over 5 MB as base64';
  if (!isBase64(data)) return 'its data is not base64';
  const mediaType = Object.entries(SIGNATURES).find(([start]) => data.startsWith(start))?.[1];
  return mediaType ? { type: 'image', mediaType, data } : 'it is not a PNG, JPEG, GIF or WebP';
}

/** Decoding is several times faster than a pattern. It skips white space and padding, so the lengths must agree too. */
function isBase64(data: string): boolean {
  const padding = data.endsWith('==') ? 2 : Number(data.endsWith('='));
  try {
    return data.length % 4 === 0 && atob(data).length === (data.length / 4) * 3 - padding;
  } catch {
    return false;
  }
}
