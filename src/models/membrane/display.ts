import { BlockWriter } from '../../messages/reasoning/blocks.ts';
import { XmlScanner } from '../../messages/xml/scanner.ts';
import { escapeValue } from '../../messages/xml/tags.ts';
import type { ResponseSink } from '../model.ts';
import type { RoundReader } from './mode.ts';

/**
 * Shows an XML response as its tokens arrive. membrane takes most tags out of those, and takes a tag that is only
 * mentioned for a real one. So from the first tag that is in doubt, the rest is shown at the end, when the response's
 * own text is known.
 */
export function displaying(sink: ResponseSink, mayBeginInside: boolean, end: RoundReader['end']): RoundReader {
  const display = new BlockWriter(sink);
  const shown = { text: '', thinking: '' };
  let inDoubt = false;
  /** By membrane's reading. */
  let inThinking = false;
  let justClosed = false;
  const show = (words: string): void => {
    const delta = shown.text ? words : words.trimStart();
    shown.text += delta;
    if (delta) display.text(delta);
  };
  const scanner = new XmlScanner(
    {
      text(words) {
        justClosed = false;
        inDoubt ||= escapeValue(words) !== words;
        if (!inDoubt) show(words);
      },
      thinking(delta) {
        inDoubt ||= justClosed;
        if (inDoubt) return;
        shown.thinking += delta;
        display.thinking(delta);
      },
      thought: (tag) => display.thought(tag),
      retract(tag) {
        shown.thinking += shown.text;
        shown.text = '';
        display.retract(tag);
      },
    },
    {},
    mayBeginInside,
  );
  return {
    show(event) {
      const { type } = event.type === 'tokens' ? event.meta : event.event.block;
      const isNested =
        event.type === 'block' && event.event.event === 'block_start' && type === 'thinking' && inThinking;
      inDoubt ||= type === 'tool_call' || isNested;
      if (inDoubt || event.type !== 'tokens' || (type !== 'text' && type !== 'thinking')) return;
      if (inThinking !== (type === 'thinking')) {
        // The tag goes back where it stood, for the scanner to judge.
        justClosed = inThinking;
        inThinking = !inThinking;
        scanner.push(inThinking ? '<thinking>' : '</thinking>');
      }
      scanner.push(event.content);
    },
    end(event) {
      const ended = end(event);
      const blocks = ended.blocks ?? [];
      const thinking = blocks.map((block) => (block.type === 'thinking' ? block.thinking : '')).join('');
      const words = blocks
        .map((block) => (block.type === 'text' ? block.text : ''))
        .join('')
        .trimStart();
      if (thinking.startsWith(shown.thinking) && thinking !== shown.thinking)
        sink.thinking(thinking.slice(shown.thinking.length));
      if (words.startsWith(shown.text)) show(words.slice(shown.text.length));
      return ended;
    },
  };
}
