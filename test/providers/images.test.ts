import { describe, expect, it } from 'vitest';
import { readImage, sizeOf } from '../../src/messages/images.ts';

/** Bytes from hex, and zeros from a count. */
const file = (...parts) =>
  Buffer.concat(
    parts.map((part) => (typeof part === 'number' ? Buffer.alloc(part) : Buffer.from(part.replaceAll(' ', ''), 'hex'))),
  ).toString('base64');

const PNG = '89504e470d0a1a0a';
const FRAME = 'ffc0 0011 08 00c8 012c 03';
const COMMENT = ['fffe fffe', 0xfffc];

describe('an image', () => {
  it.for([
    ['image/png', [PNG, '0000000d 49484452 0000012c 000000c8', 5000]],
    ['image/gif', ['474946383961 2c01 c800 f7', 5000]],
    ['image/webp', ['52494646 00100000 57454250 56503858 0a000000 02000000 2b0100 c70000', 5000]],
    ['image/webp', ['52494646 00100000 57454250 56503820 00080000 000000 9d012a 2c01 c800', 5000]],
    ['image/jpeg', ['ffd8', FRAME, 5000]],
    ['image/jpeg', ['ffd8', ...COMMENT, ...COMMENT, ...COMMENT, FRAME, 5000]],
  ])('is known as %s by its header, which gives its size (%#)', ([mediaType, parts]) => {
    const image = readImage(file(...parts));
    expect(image.mediaType).toBe(mediaType);
    expect(sizeOf(image)).toEqual({ width: 300, height: 200 });
  });

  it.for([
    ['a sound', ['52494646 00100000 57415645 666d7420', 100]],
    ["a PNG's signature alone", [PNG, 100]],
    ['a PNG with no height', [PNG, '0000000d 49484452 0000012c 00000000', 100]],
    ['a JPEG with no frame', ['ffd8', ...COMMENT]],
    ['a BMP', ['424d', 12, '28000000 2c010000 c8000000 0100 1800', 100]],
    ['nothing', []],
  ])('is not %s', ([, parts]) => {
    expect(readImage(file(...parts))).toBe('it is not a PNG, JPEG, GIF or WebP');
    expect(sizeOf({ type: 'image', mediaType: 'image/png', data: file(...parts) })).toBeUndefined();
  });
});
