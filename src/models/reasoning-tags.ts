import { type TagOrigin, withReasoningApart } from '../messages/reasoning/blocks.ts';
import { ReasoningTags } from '../messages/reasoning/tags.ts';
import type { Model } from './model.ts';
import { ScanningSink } from './scanning-sink.ts';

/**
 * Whether one model's responses begin inside their reasoning. Only a closer shows that, and by then the reasoning has
 * been streamed as text, so each response is read in the light of the one before.
 */
export class OpenerHabit {
  mayBeginInside = false;

  note(beganInside: boolean, finished: boolean): void {
    if (beganInside || finished) this.mayBeginInside = beganInside;
  }
}

/** Wraps a model's `open`, so that reasoning which its server leaves in the text, between tags, becomes thinking. */
export function withReasoningTags(open: Model['open'], originOf?: TagOrigin): Model['open'] {
  const habit = new OpenerHabit();
  return (context) => {
    const session = open(context);
    return {
      async respond(sink) {
        // The text is already being scanned, by XML mode perhaps, where a tag in a call's arguments must stay there.
        if (sink instanceof ScanningSink) return session.respond(sink);
        const { mayBeginInside } = habit;
        const scanning = new ScanningSink(sink, (delta) => tags.write(delta));
        const tags = new ReasoningTags(scanning.display, mayBeginInside);
        const end = await session.respond(scanning);
        const finished = scanning.isFinished(end);
        tags.end(finished);
        habit.note(tags.beganInside, finished);
        if (!tags.found && !end.blocks) return { ...end, blocks: scanning.arrived };
        const blocks = withReasoningApart(end.blocks ?? scanning.arrived, { finished, mayBeginInside, originOf });
        return { ...end, blocks };
      },
      extend: (messages) => session.extend(messages),
      close: () => session.close(),
    };
  };
}
