import type { Culprit } from '../../machines/events.ts';
import type { Audience } from '../conversation/view.ts';
import { withoutMedia } from '../messages/media.ts';
import type { Message } from '../messages/messages.ts';
import type { ToolSpec } from '../models/model.ts';
import { isAccepted, plainMessage } from './side-requests.ts';
import type { SideScope } from './side-requests.ts';

type Tools = readonly ToolSpec[];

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
  own: readonly Message[],
  blameTools: boolean,
): Promise<{ culprit: Culprit; tools: Tools }> {
  const takes = (offered: Tools, messages = PLAIN): Promise<boolean> =>
    isAccepted(scope, model, { system, tools: offered, messages });

  let good = tools;
  if (!(await takes(tools))) {
    if (!blameTools || tools.length === 0 || !(await takes([PLAIN_TOOL]))) return { culprit: 'unknown', tools: [] };
    good = await sift([], tools, takes);
  }
  const words = own.map((message) => withoutMedia(message, () => 'it is not needed here'));
  if (words.length > 0 && !(await takes(good, words))) return { culprit: 'message', tools: [] };
  const bad = tools.filter((tool) => !good.includes(tool));
  return { culprit: bad.length > 0 ? 'tools' : 'history', tools: bad };
}

/** Adds to `good` what it can of a rejected group. Each half is tried beside them, so a limit on their number is found too. */
async function sift(good: Tools, group: Tools, takes: (offered: Tools) => Promise<boolean>): Promise<Tools> {
  const middle = Math.ceil(group.length / 2);
  let kept = good;
  for (const half of [group.slice(0, middle), group.slice(middle)]) {
    if (half.length === 0 || (await takes([...kept, ...half]))) kept = [...kept, ...half];
    else if (half.length > 1) kept = await sift(kept, half, takes);
  }
  return kept;
}
