import { z } from 'zod';
import type { DraftCall } from '../../messages/draft.ts';
import { objectWith, parseOptions } from '../../options.ts';
import type { Message } from '../../messages/messages.ts';
import { readXmlResponse } from '../../messages/xml/read.ts';
import { type XmlEnding, XmlScanner } from '../../messages/xml/scanner.ts';
import { CLOSER, PREFIXED_CLOSER } from '../../messages/xml/tags.ts';
import { LeftOvers } from '../left-overs.ts';
import type { Model, ModelSession, ResponseEnd, ResponseSink, ToolSpec } from '../model.ts';
import { OpenerHabit } from '../reasoning-tags.ts';
import { ScanningSink } from '../scanning-sink.ts';
import { INSTRUCTIONS, systemPrompt, withoutTools } from './prompt.ts';

const CLOSERS = [CLOSER, PREFIXED_CLOSER];

const argumentsSchema = z.object({ model: objectWith<Model>('a model', 'open') });

/** Lets any text model call tools by writing XML. The model itself is offered no tools, and sees only text and media. */
export function withXmlTools(model: Model): Model {
  parseOptions('withXmlTools', argumentsSchema, { model });
  // The inner model may cache what it made of a message by that message's identity.
  const leftOvers = new LeftOvers<{ messages: Message[]; shown: Message[] }>();
  const habit = new OpenerHabit();
  return {
    provider: `xml+${model.provider}`,
    id: model.id,
    limits: { ...model.limits, toolProblem: undefined, takesChoice: () => false },
    preamble: (model.preamble ?? '') + INSTRUCTIONS,
    open({ name, system, tools, messages, stopSequences }) {
      const work = leftOvers.take(messages) ?? { messages: [], shown: [] };
      const show = (message: Message): Message => {
        const shown = withoutTools(message, model.provider);
        work.messages.push(message);
        work.shown.push(shown);
        return shown;
      };
      messages.slice(work.messages.length).forEach(show);
      const session = model.open({
        name,
        system: systemPrompt(system, tools),
        tools: [],
        messages: work.shown.slice(),
        stopSequences: [...CLOSERS, ...(stopSequences ?? [])],
      });
      return {
        respond: (sink) => respond(session, sink, tools, habit),
        extend: (added) => session.extend(added.map(show)),
        close() {
          leftOvers.leave(work);
          session.close();
        },
      };
    },
  };
}

/** Shows the engine words, thinking and calls as they arrive, and reads the whole response once it has ended. */
async function respond(
  session: ModelSession,
  sink: ResponseSink,
  tools: readonly ToolSpec[],
  habit: OpenerHabit,
): Promise<ResponseEnd> {
  const { mayBeginInside } = habit;
  const scanning = new ScanningSink(sink, (delta) => scanner.push(delta));
  const { display } = scanning;
  let call: DraftCall | undefined;
  const scanner = new XmlScanner(
    display,
    {
      named: (name) => (call = display.open({ type: 'tool_use', id: '', name, arguments: '', whole: false })),
      markup: (raw) => call && sink.append(call, raw),
      block: () => (call = undefined),
    },
    mayBeginInside,
  );
  const end = await session.respond(scanning);
  const ending = end.stop === 'clean' && scanning.isFinished(end) ? endingOf(end) : 'cut';
  scanner.end(ending);
  const { beganInside, ...response } = readXmlResponse(end.blocks ?? scanning.arrived, ending, tools, mayBeginInside);
  habit.note(beganInside, ending !== 'cut');
  return { ...end, ...response };
}

function endingOf({ providerStop, stopSequence }: ResponseEnd): XmlEnding {
  if (stopSequence !== undefined) return CLOSERS.includes(stopSequence ?? '') ? 'closer' : 'clean';
  if (providerStop === 'stop_sequence') return 'closer';
  return providerStop === 'end_turn' ? 'clean' : 'clean_or_closer';
}
