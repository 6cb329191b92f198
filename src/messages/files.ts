import type { Content } from './blocks.ts';
import { readImage } from './images.ts';

/** An image or a file that providers accept, or why this isn't one. */
export function readMedia(block: { type: 'image' | 'file'; data: string }): Content | string {
  return block.type === 'image' ? readImage(block.data) : 'it is not an image';
}
