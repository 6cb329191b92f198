import { isMedia } from './blocks.ts';
import type { Content, FileBlock, ImageBlock, Media } from './blocks.ts';
import { asText, isTextFile } from './files.ts';
import { sizeOf } from './images.ts';
import type { Message } from './messages.ts';
import { mediaLeftOutText } from './texts/results.ts';

/** A message's images and files, in order. */
export function mediaOf(message: Message): Media[] {
  if (message.kind !== 'input' && message.kind !== 'results') return [];
  const blocks =
    message.kind === 'input'
      ? message.content
      : message.content.flatMap(({ content }) => (typeof content === 'string' ? [] : content));
  return blocks.filter(isMedia);
}

/** The message with a note in place of the media for which there is a reason. It is the same object if none has. */
export function withoutMedia(message: Message, reasonFor: (media: Media) => string | undefined): Message {
  return replaced(message, reasonFor, (media) => ({
    type: 'text',
    text: mediaLeftOutText(media, reasonFor(media) ?? ''),
  }));
}

export function withFilesAsText(message: Message): Message {
  return replaced(message, isTextFile, (file) => asText(file as FileBlock));
}

function replaced(message: Message, applies: (media: Media) => unknown, by: (media: Media) => Content): Message {
  if (!mediaOf(message).some(applies)) return message;
  const shown = (block: Content): Content => (isMedia(block) && applies(block) ? by(block) : block);
  if (message.kind === 'input') return { ...message, content: message.content.map(shown) };
  if (message.kind !== 'results') return message;
  const content = message.content.map((result) =>
    typeof result.content === 'string' ? result : { ...result, content: result.content.map(shown) },
  );
  return { ...message, content };
}

export interface MediaLimits {
  pdfBytes?: number;
  imageSide?: (images: number) => number;
  images?: number;
}

/** Which images and PDFs a request can hold under a provider's published limits, given them in order. */
export class MediaAllowance {
  /** Why each of the others is left out. */
  readonly leftOut = new Map<Media, string>();
  readonly #limits: MediaLimits;
  readonly #kept: { image: ImageBlock; side: number }[] = [];
  readonly #pdfs: FileBlock[] = [];
  #pdfBytes = 0;

  constructor(limits: MediaLimits = {}) {
    this.#limits = limits;
  }

  /** Returns whether earlier media had to make room. */
  add(media: Media): boolean {
    return media.type === 'image' ? this.#addImage(media) : this.#addPdf(media);
  }

  #addPdf(pdf: FileBlock): boolean {
    const { pdfBytes = Infinity } = this.#limits;
    if (pdf.data.length > pdfBytes) {
      this.leftOut.set(pdf, `this model can't be sent a PDF${pdfBytes > 0 ? ' so large' : ''}`);
      return false;
    }
    const kept = this.#pdfs;
    const before = kept.push(pdf);
    // Only as many go as must, since each is a whole document.
    for (this.#pdfBytes += pdf.data.length; this.#pdfBytes > pdfBytes;) {
      const old = kept.shift() as FileBlock;
      this.#pdfBytes -= old.data.length;
      this.leftOut.set(old, 'newer files took its room');
    }
    return kept.length < before;
  }

  #addImage(image: ImageBlock): boolean {
    const { imageSide, images = Infinity } = this.#limits;
    const { width = 0, height = 0 } = (imageSide && sizeOf(image)) ?? {};
    const side = Math.max(width, height);
    const longest = (count: number): number => imageSide?.(count) ?? Infinity;
    if (side > longest(1)) {
      this.leftOut.set(image, `it is ${width} by ${height} pixels, and no side may pass ${longest(1)}`);
      return false;
    }
    const kept = this.#kept;
    const before = kept.push({ image, side });
    // Half go at once, so that the cached prefix doesn't change with every image from here on.
    while (kept.length > Math.max(images, 1) || kept.some((each) => each.side > longest(kept.length))) {
      for (const old of kept.splice(0, kept.length >> 1)) this.leftOut.set(old.image, 'newer images took its room');
    }
    return kept.length < before;
  }
}
