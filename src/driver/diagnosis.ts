import type { Culprit } from '../../machines/events.ts';
import type { Audience } from '../conversation/view.ts';
import { withoutMedia } from '../messages/media.ts';
import type { Message } from '../messages/messages.ts';
import type { ToolSpec } from '../models/model.ts';
import { isAccepted, plainMessage } from './side-requests.ts';
import type { SideScope } from './side-requests.ts';

const PLAIN = [plainMessage('Reply with the word OK.')];
/** A model that takes no tools at all is the wrong model, which is no reason to go on without them. */
const PLAIN_TOOL: ToolSpec = {
  name: 'wait',
  description: 'Do nothing.',
  inputSchema: { type: 'object', properties: { why: { type: 'string' } } },
};

/**
 * Finds what a provider objects to, by small requests that hold no history: the tools, then the turn's own messages.
 * It takes two, or a few more to tell one tool from the others.
 */
export async function diagnose(
  scope: SideScope,
  { model, system, tools }: Audience,
  own: { messages: Message[]; areAll: boolean },
  blameTools: boolean,
): Promise<{ culprit: Culprit; tools?: ToolSpec[] }> {
  const takes = (offered: readonly ToolSpec[], messages = PLAIN): Promise<boolean> =>
    isAccepted(scope, model, { system, tools: offered, messages });

  if (await takes(tools)) {
    const words = own.messages.map((message) => withoutMedia(message, () => 'it is not needed here'));
    const wereRejected = own.areAll && words.every((message, index) => message === own.messages[index]);
    const fine = words.length === 0 || (!wereRejected && (await takes(tools, words)));
    return { culprit: fine ? 'history' : 'message' };
  }
  if (!blameTools || tools.length === 0 || !(await takes([PLAIN_TOOL]))) return { culprit: 'unknown' };

  // Each half is tried beside those found good, so that a limit on their number is found too.
  const good: ToolSpec[] = [];
  const search = async (group: readonly ToolSpec[], isKnownBad: boolean): Promise<void> => {
    if (!isKnownBad && (await takes([...good, ...group]))) return void good.push(...group);
    if (group.length === 1) return;
    const half = group.length >> 1;
    const before = good.length;
    await search(group.slice(0, half), false);
    await search(group.slice(half), good.length === before + half);
  };
  await search(tools, true);
  return { culprit: 'tools', tools: tools.filter((tool) => !good.includes(tool)) };
}
