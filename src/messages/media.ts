import type { Content, ImageBlock } from './blocks.ts';
import { sizeOf } from './images.ts';
import type { Message } from './messages.ts';
import { unusableImageText } from './texts/results.ts';

/** A message's images, in order. */
export function mediaOf(message: Message): ImageBlock[] {
  if (message.kind !== 'input' && message.kind !== 'results') return [];
  const blocks =
    message.kind === 'input'
      ? message.content
      : message.content.flatMap(({ content }) => (typeof content === 'string' ? [] : content));
  return blocks.filter((block) => block.type === 'image');
}

/** The message with a note in place of each image for which there is a reason. It is the same object if none has. */
export function withoutMedia(message: Message, reasonFor: (image: ImageBlock) => string | undefined): Message {
  if (!mediaOf(message).some(reasonFor)) return message;
  const noted = (block: Content): Content => {
    const reason = block.type === 'image' && reasonFor(block);
    return reason ? { type: 'text', text: unusableImageText(reason) } : block;
  };
  if (message.kind === 'input') return { ...message, content: message.content.map(noted) };
  if (message.kind !== 'results') return message;
  const content = message.content.map((result) =>
    typeof result.content === 'string' ? result : { ...result, content: result.content.map(noted) },
  );
  return { ...message, content };
}

export interface ImageLimits {
  imageSide?: (images: number) => number;
  images?: number;
}

/** Which images a request can hold under a provider's published limits, given them in order. */
export class ImageAllowance {
  /** Why each of the others is left out. */
  readonly leftOut = new Map<ImageBlock, string>();
  readonly #limits: ImageLimits;
  readonly #kept: { image: ImageBlock; side: number }[] = [];

  constructor(limits: ImageLimits = {}) {
    this.#limits = limits;
  }

  /** Returns whether earlier images had to make room. */
  add(image: ImageBlock): boolean {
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
