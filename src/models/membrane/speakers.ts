import type { Content } from '../../messages/blocks.ts';
import type { InputMessage, NoticeMessage } from '../../messages/messages.ts';
import { imitatesEngine } from '../../messages/texts/omissions.ts';

export const USER = 'User';
/** A participant's name is a stop sequence in XML mode, so this one is a word that no answer starts a line with. */
const ENGINE = 'turnwright';

/** membrane has no roles: a message under the agent's name would be the agent's own words. */
export function participantOf(message: InputMessage | NoticeMessage, agent: string): string {
  const written = (message.kind === 'input' && message.participant) || '';
  const given = written.replace(imitatesEngine(written) ? /[\s:<>[\]［］]+/g : /[\s:<>]+/g, ' ').trim();
  const name = given || (message.kind === 'notice' ? ENGINE : USER);
  return otherThan(agent, given === ENGINE ? `${name} (user)` : name);
}

export function otherThan(agent: string, name: string): string {
  return name === agent ? `${name} (user)` : name;
}

const LABEL = /^([^:\r\n]{1,128}):(?!\S)/gm;
const LATER_LINE = /(?<=[\n\u2028\u2029]|\r(?!\n))/g;

/**
 * membrane labels a speaker as `Name: text`, so the later lines of a message are quoted if one could pass for a label.
 * Where people are named, any name could. Otherwise only ours can, and pasted `key: value` lines stay as they are.
 */
export function spokenContent(message: InputMessage | NoticeMessage, agent: string): Content[] {
  const isNamed = message.kind === 'input' && !!message.participant;
  const ours = [agent, USER, otherThan(agent, USER), ENGINE];
  return message.content.map((block, index) => {
    if (block.type !== 'text') return block;
    // Only the first block is sure to follow the real label on its line.
    const labels = [...block.text.matchAll(LABEL)].filter((label) => index > 0 || label.index > 0);
    if (!labels.some(([, name = '']) => isNamed || ours.includes(name.trim()))) return block;
    return { type: 'text', text: (index > 0 ? '> ' : '') + block.text.replace(LATER_LINE, '> ') };
  });
}
