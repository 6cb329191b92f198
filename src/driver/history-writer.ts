import type { Command } from '../../machines/commands.ts';
import { textOf } from '../messages/blocks.ts';
import type { ToolResult } from '../messages/blocks.ts';
import { copyJson, wellFormed } from '../messages/json.ts';
import { notice } from '../messages/messages.ts';
import type { Message } from '../messages/messages.ts';
import { unnamedBlockNotice } from '../messages/texts/notices.ts';
import type { CutOffCause } from '../messages/texts/refusals.ts';
import { READ_RESULT } from '../messages/texts/results.ts';
import { capped, spillKey } from '../tools/spill.ts';
import { inputScope, record, TURN_SCOPES } from '../conversation/journal.ts';
import type { InputFact, TurnFact } from '../conversation/journal.ts';
import type { Change } from '../conversation/write-queue.ts';
import { admit, stage } from '../conversation/result-guard.ts';
import type { Round } from './round.ts';
import type { TurnScope } from './scope.ts';

/** Makes every write that adds to the history during one turn. Each resolves to whether it was stored. */
export class Scribe {
  readonly #scope: TurnScope;

  constructor(scope: TurnScope) {
    this.#scope = scope;
  }

  /** Stores the turn's input, and journals that it has begun. */
  async begin(turn: TurnFact, inputs: readonly InputFact[], notices: readonly Message[]): Promise<boolean> {
    return this.#append([...inputs.map(({ message }) => message), ...notices], {
      clear: [...TURN_SCOPES, ...scopesOf(inputs)],
      journal: [record(turn)],
    });
  }

  /** Journals a response. That the provider gave one also clears the results before it. */
  keep({ response }: Round): void {
    const { conversation, usage } = this.#scope;
    void conversation.write({
      ...admit(conversation.transcript.state),
      journal: [record({ type: 'response', response, usage })],
    });
  }

  /** The round as it will be stored and sent. */
  async build(round: Round, cutOff: CutOffCause | null): Promise<Message[]> {
    // If the commit fails, the journal must already hold all that it would have stored.
    await this.#scope.conversation.settled();
    const response = round.message();
    const messages: Message[] = response.content.length > 0 ? [response] : [];
    if (round.calls.length > 0)
      messages.push({ role: 'user', kind: 'results', content: await this.#capped(round.results()) });
    else if (cutOff) messages.push(notice(unnamedBlockNotice(cutOff)));
    return wellFormed(messages);
  }

  /** The one write of a round. */
  commit(
    round: Round,
    built: readonly Message[],
    steers: readonly InputFact[],
    command: Command & { type: 'commit' },
  ): Promise<boolean> {
    const { conversation, settings, usage } = this.#scope;
    const { state, length } = conversation.transcript;
    const results = built[1];
    const { providerStop } = round.response;
    return this.#append([...built, ...steers.map(({ message }) => message)], {
      ...(settings.resultGuard && results?.kind === 'results' && stage(state, length + 1, results.content)),
      clear: ['round', ...scopesOf(steers)],
      journal: [
        record({ type: 'progress', rounds: command.rounds, usage, ending: command.ending ?? undefined, providerStop }),
      ],
    });
  }

  /** The notice and the clearing of its round are one write, so the agent is told exactly once. */
  drop(round: Round | undefined, text: string | undefined): Promise<boolean> {
    const callIds = round?.calls.map(({ id }) => id);
    const notices = text === undefined ? [] : [wellFormed({ ...notice(text), ...(callIds?.length && { callIds }) })];
    const { conversation, settings } = this.#scope;
    const { state, length } = conversation.transcript;
    // The notice quotes these, so the provider may refuse it just as it would have refused them.
    const quoted = settings.resultGuard ? (round?.accounts().flatMap(({ result }) => result ?? []) ?? []) : [];
    return this.#append(notices, { ...(quoted.length > 0 && stage(state, length, quoted)), clear: TURN_SCOPES });
  }

  /** Stores the turn's last notices and any steers that a stop left waiting, and closes its journal. */
  end(notices: readonly Message[], steers: readonly InputFact[]): Promise<boolean> {
    return this.#append([...wellFormed(notices), ...steers.map(({ message }) => message)], {
      clear: [...TURN_SCOPES, ...scopesOf(steers)],
    });
  }

  async #append(messages: Message[], change: Change): Promise<boolean> {
    const { conversation, events } = this.#scope;
    const stored = await conversation.write({ ...change, messages });
    if (stored && messages.length > 0 && events.hears('stored'))
      events.emit({ type: 'stored', messages: copyJson(messages) });
    return stored;
  }

  async #capped(results: ToolResult[]): Promise<ToolResult[]> {
    const { conversation, settings } = this.#scope;
    const cap = settings.inlineCap;
    const large = results.filter(
      ({ content, refused, toolName }) => !refused && toolName !== READ_RESULT && textOf(content).length > cap,
    );
    if (large.length === 0) return results;
    const attachments = large.map(({ toolUseId, content }) => ({ key: spillKey(toolUseId), text: textOf(content) }));
    const saved = await conversation.tryWrite({ attachments });
    return results.map((result) => (large.includes(result) ? capped(result, cap, saved) : result));
  }
}

export function scopesOf(inputs: readonly InputFact[]): string[] {
  return inputs.map(({ id }) => inputScope(id));
}
