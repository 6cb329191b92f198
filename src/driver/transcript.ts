import type { Settings } from '../agent/settings.ts';
import { readJournal } from '../conversation/journal.ts';
import type { UnfinishedTurn } from '../conversation/journal.ts';
import { isShared } from '../conversation/line.ts';
import type { ToolCall } from '../messages/blocks.ts';
import { copyData } from '../messages/data.ts';
import type { Message } from '../messages/messages.ts';
import { shownRounds } from '../messages/transcript.ts';
import type { IsPublic, ShownRound, TranscriptEntry } from '../messages/transcript.ts';
import type { Tool } from '../tools/tool.ts';
import { Round } from './round.ts';

/** By index. For rounds that were stored without saying what was private, it goes by the agent as it is now. */
export function shownRoundsOf({ toolbox, speech }: Settings, messages: readonly Message[]): Map<number, ShownRound> {
  const toolNamed = (name: string): Tool | undefined => toolbox.byName.get(name)?.definition;
  const isPublic: IsPublic = (name) => {
    const tool = toolNamed(name);
    return tool && (tool.role === undefined || tool.role === 'send');
  };
  // A script may have called anything.
  const maySend = ({ name }: ToolCall): boolean => ['send', 'script'].includes(toolNamed(name)?.role ?? '');
  const publishesPlainWords = speech.routing === 'locus' || speech.routing === 'hybrid';
  return shownRounds(messages, isPublic, (calls) => !publishesPlainWords || calls.some(maySend));
}

/** The journal's open round, and those of its words that have been let out. */
export function journaledRound(
  { open, ledger, stopped }: UnfinishedTurn,
  position: number,
): { round: Round; text: string } | undefined {
  if (!open || stopped) return undefined;
  return {
    round: new Round(open.response, open.facts),
    text: ledger?.latest?.position === position ? ledger.latest.speech : '',
  };
}

export async function transcript(settings: Settings): Promise<TranscriptEntry[]> {
  const { store, conversation } = settings;
  // The history is read only as far as it went when the journal was, so nothing is shown twice or missed.
  const { length, journal } = await store.peek(conversation);
  const range = { limit: length };
  const [messages, times] = await Promise.all([
    store.history(conversation, range),
    isShared(store) ? store.times(conversation, range) : [],
  ]);
  const rounds = shownRoundsOf(settings, messages);
  const entries: TranscriptEntry[] = [];
  for (const [position, message] of messages.entries()) {
    const at = { position, time: times[position] ?? undefined };
    const round = rounds.get(position);
    if (round)
      entries.push({ kind: 'round', state: message.kind === 'notice' ? 'dropped' : 'stored', ...at, ...round });
    if (message.kind !== 'input') continue;
    const { role: _role, ...input } = message;
    entries.push({ ...input, state: 'stored', ...at });
  }

  const { unfinished, inputs } = readJournal(journal);
  const open = unfinished && journaledRound(unfinished, length);
  if (open) {
    const calls = open.round.shownCalls('open');
    entries.push({ kind: 'round', state: 'open', position: length, time: unfinished.open?.at, text: open.text, calls });
  }
  for (const [index, { message, at }] of inputs.entries()) {
    const { role: _role, ...input } = message;
    entries.push({ ...input, state: 'waiting', position: length + (open ? 2 : 0) + index, time: at && Math.floor(at) });
  }
  return copyData(entries.filter((entry) => entry.kind === 'input' || entry.text || entry.calls.length > 0));
}
