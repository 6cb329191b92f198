import { z } from 'zod';
import { objectWith, parseOptions } from '../../options.ts';
import type { Message } from '../../messages/messages.ts';
import { readXmlResponse } from '../../messages/xml/read.ts';
import type { XmlEnding } from '../../messages/xml/scanner.ts';
import { CLOSER, PREFIXED_CLOSER } from '../../messages/xml/tags.ts';
import { LeftOvers } from '../left-overs.ts';
import type { Model, ResponseEnd } from '../model.ts';
import { INSTRUCTIONS, systemPrompt, withoutTools } from './prompt.ts';
import { ScanningSink } from './sink.ts';

const CLOSERS = [CLOSER, PREFIXED_CLOSER];

const argumentsSchema = z.object({ model: objectWith<Model>('a model', 'open') });

/** Lets any text model call tools by writing XML. The model itself is offered no tools, and sees only text and images. */
export function withXmlTools(model: Model): Model {
  parseOptions('withXmlTools', argumentsSchema, { model });
  // The inner model may cache what it made of a message by that message's identity.
  const leftOvers = new LeftOvers<{ messages: Message[]; shown: Message[] }>();
  return {
    provider: `xml+${model.provider}`,
    id: model.id,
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
        async respond(sink) {
          const scanning = new ScanningSink(sink);
          const end = await session.respond(scanning);
          const ending = endingOf(end);
          scanning.scanner.end(ending);
          return { ...end, ...readXmlResponse(end.blocks ?? scanning.arrived, ending, tools) };
        },
        extend: (added) => session.extend(added.map(show)),
        close() {
          leftOvers.leave(work);
          session.close();
        },
      };
    },
  };
}

function endingOf({ stop, providerStop, stopSequence }: ResponseEnd): XmlEnding {
  if (stop !== 'clean') return 'cut';
  if (stopSequence !== undefined) return CLOSERS.includes(stopSequence ?? '') ? 'closer' : 'clean';
  if (providerStop === 'stop_sequence') return 'closer';
  return providerStop === 'end_turn' ? 'clean' : 'clean_or_closer';
}
