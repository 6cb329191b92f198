/** Reads from a turn's records what the host, the model and the tools did, as the steps of a stepper. */
import { isJsonObject, parseJson } from '../../messages/json.ts';
import type { ScriptedBlock } from '../../testing/stand-in/script.ts';
import type { Step } from '../../testing/stepper/steps.ts';
import type { StateName } from '../../testing/stepper/trace.ts';
import { wasCut } from '../trace.ts';
import type { FactOf, RecordOf, TraceRecord } from '../trace.ts';
import { failureScript, stopWord } from './scripts.ts';
import { setupOf } from './setup.ts';
import type { Setup } from './setup.ts';

export interface PlannedStep {
  step: Step;
  /** It holds a text that the recorder had cut. */
  cut?: boolean;
}

export interface Plan {
  opening: RecordOf<'turn'>;
  title: string;
  setup: Setup;
  steps: PlannedStep[];
  states: string[];
  /** Absent if the trace ends before the turn does. */
  ending: Pick<FactOf<'end'>, 'status' | 'stopReason'> | undefined;
}

/** The states in which a stepper's turn waits for the next step. It passes through the others inside one. */
const RESTS = ['streaming', 'waiting_for_tools', 'backoff'];

export function planOf(halves: RecordOf<'turn'>[], all: readonly TraceRecord[]): Plan {
  const keys = new Set(halves.map(({ turn }) => turn));
  const records = all.filter(({ turn }) => keys.has(turn));
  const planner = new Planner();
  for (const record of records) planner.take(record);
  const { steps, states, ending, title } = planner;
  const opening = halves[0] as RecordOf<'turn'>;
  return { opening, title, setup: setupOf(opening, records, all), steps, states, ending };
}

class Planner {
  readonly steps: PlannedStep[] = [];
  readonly states: string[] = [];
  /** The turn's input. One that the engine started has none, and is sent this. */
  title = 'Go on.';
  ending: Plan['ending'];
  /** The states that have been entered since the last step. */
  #since: string[] = [];
  /** The response that is being told of. */
  #response = { blocks: [] as ScriptedBlock[], stop: '', cut: false };
  /** The latest word on each of the model's own calls. */
  readonly #calls = new Map<string, FactOf<'call'>>();
  readonly #external = new Set<string>();
  #tokens: FactOf<'usage'> | undefined;
  #countsTokens = false;
  /** The response comes from the journal, and not from the model. */
  #replaying = false;

  take(record: TraceRecord): void {
    switch (record.type) {
      case 'turn':
        return this.#open(record);
      case 'message':
        return record.kind === 'notice' ? undefined : this.#input(record);
      case 'usage':
        return void (this.#tokens = record);
      case 'response':
        return void (this.#response = { blocks: [], stop: record.stop, cut: false });
      case 'segment':
        return this.#block(record.text, record.text);
      case 'thinking':
        return this.#block({ thinking: record.text }, record.text);
      case 'call':
        return this.#call(record);
      case 'step':
        this.#act(record);
        if (record.to === this.states.at(-1)) return;
        this.states.push(record.to);
        return void this.#since.push(record.to);
      case 'end':
        return void (this.ending = { status: record.status, stopReason: record.stopReason });
      default:
    }
  }

  #add(step: Step, cut?: boolean): void {
    this.steps.push({ step, cut });
    this.#since = [];
  }

  #open({ policy }: FactOf<'turn'>): void {
    this.#countsTokens = policy?.limits?.tokens !== undefined;
    if (this.steps.length === 0) return this.#add(['send', this.title]);
    if (!this.ending) this.#add(['crash']);
    this.ending = undefined;
    this.#add(['resume']);
  }

  #input({ text, channel, participant }: FactOf<'message'>): void {
    const cut = wasCut(text);
    // A steer is stored with a round, so it came before that round's response at the latest.
    const round = this.steps.findLastIndex(({ step }) => step[0] === 'respond');
    if (round >= 0) return void this.steps.splice(round, 0, { step: ['steer', text], cut });
    const options = channel === undefined && participant === undefined ? undefined : { channel, participant };
    const send = this.steps.findIndex(({ step }) => step[0] === 'send');
    this.steps[send] = { step: ['send', (this.title = text), options], cut };
  }

  #block(block: ScriptedBlock, text: string): void {
    this.#response.blocks.push(block);
    this.#response.cut ||= wasCut(text);
  }

  #call(call: FactOf<'call'>): void {
    const { id, name = '', input = '', marked, verdict, parent } = call;
    if (parent !== undefined) return;
    if (call.external) this.#external.add(id);
    this.#calls.set(id, call);
    if (verdict) return;
    const value = parseJson(input);
    const exact = isJsonObject(value) && JSON.stringify(value) === input;
    // What is left of cut JSON would be refused, which the whole was not.
    const given = !marked && (exact || wasCut(input)) ? { input: value ?? {} } : { arguments: input };
    this.#block({ call: name, ...given, id }, input);
  }

  #act(step: FactOf<'step'>): void {
    const { event, guard, call: id = '' } = step;
    if (guard === 'isStale') return;
    switch (event) {
      case 'prepared':
        return void (this.#replaying = guard === 'hasRecoveredRound');
      case 'response.ended':
        if (!this.#replaying) this.#respond(step);
        return void (this.#replaying = false);
      case 'request.failed':
        return this.#add(['respond', failureScript(step)]);
      case 'backoff.elapsed':
        return this.#add(['advance']);
      case 'call.approved':
        return this.#calls.has(id) && !this.#external.has(id) ? this.#add(['approve', id]) : undefined;
      case 'call.denied':
        return this.#calls.has(id) ? this.#add(['deny', id]) : undefined;
      case 'call.settled':
        return this.#settle(id, step);
      case 'stop':
        return this.#interrupt('stop', step);
      case 'close':
      case 'park':
        return this.#interrupt('close', step);
      default:
    }
  }

  #respond(step: FactOf<'step'>): void {
    const { blocks, stop, cut } = this.#response;
    const { inputTokens, outputTokens, cacheReadTokens, cacheWriteTokens } = this.#tokens ?? {};
    const usage = this.#countsTokens ? { inputTokens, outputTokens, cacheReadTokens, cacheWriteTokens } : undefined;
    this.#add(['respond', { blocks, stop: stopWord(step, stop), usage }], cut);
  }

  #settle(id: string, { endsTurn }: FactOf<'step'>): void {
    const { verdict, result } = this.#calls.get(id) ?? {};
    // The engine itself settles a call that is refused, or that the journal tells of.
    if (result === undefined || (verdict !== 'finished' && verdict !== 'failed')) return;
    // The host's answer to an external call is played as an approval and a result.
    if (this.#external.has(id)) this.#add(['approve', id]);
    const isError = verdict === 'failed' || undefined;
    this.#add(['settle', id, { result, isError, endTurn: endsTurn }], wasCut(result));
  }

  #interrupt(how: 'stop' | 'close', { from = '' }: FactOf<'step'>): void {
    if (RESTS.includes(from)) return this.#add([how]);
    const nth = this.#since.filter((state) => state === from).length;
    this.steps.splice(-1, 0, { step: [how, { at: from as StateName, nth: nth > 1 ? nth : undefined }] });
  }
}
