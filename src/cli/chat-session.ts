import { constants } from 'node:os';
import { createInterface } from 'node:readline';
import type { Interface } from 'node:readline';
import { awaitsHost, canBeLeft, isOpen } from '../../machines/calls.ts';
import type { Agent } from '../agent/agent.ts';
import type { PendingApproval } from '../agent/events.ts';
import type { Turn } from '../agent/turn.ts';
import type { Screen } from './chat-screen.ts';
import { whenOutputIsLost } from './terminal.ts';

const YES = /^\s*y(es)?\s*$/i;
const NO = /^\s*no?\s*$/i;

/** As a shell reports a process that this signal ended. */
const exitCodeFor = (signal: NodeJS.Signals): number => 128 + constants.signals[signal];
const INTERRUPTED = exitCodeFor('SIGINT');

interface SessionOptions {
  /** Tools whose calls are approved without asking. */
  allowed: readonly string[];
  /** Whether words are shown as they arrive. */
  live: boolean;
}

interface Question {
  answer(line: string): void;
  /** Whether there is still anything to decide. */
  stands(): boolean;
}

/**
 * Joins standard input to an agent. A line, a signal, or a turn that starts, asks or ends may come at any moment, so each
 * only records itself, and `#advance` works out what is due.
 */
export class Session {
  readonly #agent: Agent;
  readonly #screen: Screen;
  readonly #options: SessionOptions;
  /** A person is typing. Otherwise the input is a script, one message to a line. */
  readonly #typed = process.stdin.isTTY === true;
  readonly #input: Interface;
  /** Those that haven't ended, the running one first. */
  readonly #turns = new Set<Turn>();
  readonly #lines: string[] = [];
  /** Takes the next typed line. Lines from before a question was shown never answer it. */
  #question: Question | undefined;
  /** What was half typed when a question came. */
  #draft = '';
  #unfinished = false;
  #resuming = false;
  /** The first line is the yes or no with which a script continued a turn, so it is no tool's result. */
  #resumedByLine = false;
  #inputEnded = false;
  #interrupted = false;
  #exit: ((code: number) => void) | undefined;
  #fail: (error: unknown) => void = () => {};

  constructor(agent: Agent, screen: Screen, options: SessionOptions) {
    this.#agent = agent;
    this.#screen = screen;
    this.#options = options;
    this.#input = createInterface({ input: process.stdin, output: this.#typed ? process.stderr : undefined });
  }

  /** Resolves to the exit code. */
  async run({ unfinished }: { unfinished: boolean }): Promise<number> {
    this.#unfinished = unfinished;
    this.#agent.on('turn', (turn) => this.#follow(turn));
    this.#input.on('line', (line) => this.#read(line.replace(/^\uFEFF/, '')));
    this.#input.on('SIGINT', this.#interrupt);
    this.#input.on('close', () => {
      this.#inputEnded = true;
      this.#withdraw();
      this.#advanceSoon();
    });
    process.on('SIGINT', this.#interrupt).on('SIGTERM', this.#leave).on('SIGHUP', this.#leave);
    whenOutputIsLost((error) => (error.code === 'EPIPE' ? this.#leave('SIGPIPE') : this.#fail(error)));
    try {
      return await new Promise((resolve, reject) => {
        [this.#exit, this.#fail] = [resolve, reject];
        // Input gets one whole turn of the event loop, so that what was typed during start-up answers nothing.
        setImmediate(() => this.#advanceSoon());
      });
    } finally {
      this.#exit = undefined;
      // From here a signal kills the process, should closing take too long.
      process.off('SIGINT', this.#interrupt).off('SIGTERM', this.#leave).off('SIGHUP', this.#leave);
      this.#input.close();
      this.#screen.endLine();
      this.#screen.unsent(this.#lines);
      await this.#agent.close();
    }
  }

  #read(line: string): void {
    const question = this.#question;
    this.#withdraw();
    if (this.#typed) {
      this.#interrupted = false;
      this.#screen.entered();
    }
    if (question?.stands()) question.answer(line);
    else if (line.trim() || (this.#typed && this.#lines.length > 0)) this.#lines.push(line);
    this.#advanceSoon();
  }

  /** Leaving closes the agent, which stops its turn, so that no later run finds it unfinished. */
  readonly #leave = (signal: NodeJS.Signals): void => this.#exit?.(exitCodeFor(signal));

  readonly #interrupt = (): void => {
    if (this.#interrupted) return this.#exit?.(INTERRUPTED);
    this.#interrupted = true;
    this.#takeHalfLine();
    this.#draft = '';
    this.#withdraw();
    this.#screen.unsent(this.#lines.splice(0));
    for (const turn of this.#turns) turn.stop();
    this.#screen.note('Press Ctrl-C again to exit.');
    this.#advanceSoon();
  };

  #follow(turn: Turn): void {
    if (this.#turns.has(turn)) return;
    this.#turns.add(turn);
    this.#screen.follow(turn, this.#options.live);
    turn.on('approval', () => this.#advanceSoon());
    // A call that ends may make a question pointless, or leave the turn with nothing to do but wait.
    turn.subscribe(() => (this.#question || turn.approvals().length > 0) && this.#advanceSoon());
    void turn.result.then((result) => {
      this.#turns.delete(turn);
      this.#screen.ending(result);
      // The rest of a script may rely on this turn, so it isn't sent.
      if (!this.#typed && result.error) this.#exit?.(1);
      this.#advanceSoon();
    });
  }

  /** Lets the other lines of a paste, or the next turn in the agent's queue, come first. */
  #advanceSoon(): void {
    setImmediate(() => this.#advance());
  }

  #advance(): void {
    if (!this.#exit || this.#question?.stands() || this.#resuming) return;
    if (this.#question) this.#withdraw();
    const [turn] = this.#turns;
    if (turn) this.#seekApprovals(turn);
    else if (this.#unfinished && this.#typed) this.#offerToResume();
    else if (this.#unfinished) this.#resumeIfMeant();
    else if (this.#lines.length > 0) this.#send();
    else if (this.#inputEnded) this.#exit(this.#interrupted && !this.#typed ? INTERRUPTED : 0);
    else if (this.#typed) this.#awaitMessage();
  }

  #awaitMessage(): void {
    this.#prompt('> ');
    if (this.#draft) this.#input.write(this.#draft);
    this.#draft = '';
  }

  #send(): void {
    this.#resumedByLine = false;
    const text = this.#lines.splice(0, this.#typed ? Infinity : 1).join('\n');
    this.#follow(this.#agent.send(text));
  }

  #resume(): void {
    this.#unfinished = false;
    this.#resuming = true;
    this.#screen.note('Continuing the unfinished turn.');
    this.#agent.resume().then((turn) => {
      this.#resuming = false;
      if (turn) this.#follow(turn);
      if (this.#interrupted) turn?.stop();
      this.#advanceSoon();
    }, this.#fail);
  }

  /** A script that begins with a message of its own wasn't written for the turn that some other run left. */
  #resumeIfMeant(): void {
    const [line] = this.#lines;
    if (this.#interrupted) return this.#exit?.(INTERRUPTED);
    if (line === undefined && !this.#inputEnded) return;
    this.#resumedByLine = line !== undefined && (YES.test(line) || NO.test(line));
    if (line === undefined || this.#resumedByLine) return this.#resume();
    this.#unfinished = false;
    this.#screen.note('A turn was left unfinished. This message closes it, and runs none of its calls.');
    this.#send();
  }

  #offerToResume(): void {
    if (this.#inputEnded) return this.#exit?.(0);
    this.#draft += this.#takeHalfLine();
    this.#screen.warn('A turn was left unfinished, or another process is running it.');
    const answer = (line: string): void => {
      if (YES.test(line) || !line.trim()) return this.#resume();
      this.#unfinished = false;
      this.#screen.note('Your next message will close it, and run none of its calls.');
      if (!NO.test(line)) this.#lines.push(line);
    };
    this.#prompt('Continue it here? [Y/n] ', { answer, stands: () => true });
  }

  #seekApprovals(turn: Turn): void {
    // A resumed turn knows its approvals before it has shown the response that they belong to.
    if (!turn.getSnapshot().matches('waiting_for_tools')) return;
    const approvals = turn.approvals();
    for (const approval of approvals) {
      const { callId, name, external } = approval;
      if (!external && this.#options.allowed.includes(name)) {
        turn.approve(callId);
        continue;
      }
      if (this.#typed && !this.#inputEnded) return this.#ask(turn, approval);
      this.#screen.approval(approval);
      if (!this.#typed && this.#lines.length > 0) this.#answerFromScript(turn, approval);
      else if (this.#inputEnded && !canWait(turn, approval))
        turn.deny(callId, `Nobody was there to ${external ? 'answer' : 'approve'} it.`);
    }
    // A sub-agent still looks idle just after a decision, until it has acted on it.
    if (turn.approvals().length < approvals.length) return this.#advanceSoon();
    // Nobody is left to answer. Closing parks the turn, but would stop it if another call were still at work.
    if (this.#inputEnded && isStuck(turn)) this.#exit?.(1);
  }

  #ask(turn: Turn, approval: PendingApproval): void {
    const { callId, name, external } = approval;
    this.#draft += this.#takeHalfLine();
    this.#screen.approval(approval);
    // By name, since other calls may be shown between the two.
    this.#prompt(external ? `Answer for ${name} [Enter denies it]: ` : `Run ${name}? [y/N, or say why not] `, {
      answer(line) {
        if (external && line.trim()) turn.answer(callId, line);
        else if (YES.test(line)) turn.approve(callId);
        else turn.deny(callId, NO.test(line) ? undefined : line.trim());
      },
      stands: () => turn.approvals().some((each) => each.callId === callId && each.external === external),
    });
  }

  #answerFromScript(turn: Turn, { callId, external }: PendingApproval): void {
    const [line = ''] = this.#lines;
    const resumedByLine = this.#resumedByLine;
    this.#resumedByLine = false;
    if (external) {
      this.#lines.shift();
      if (!resumedByLine) turn.answer(callId, line);
      else if (NO.test(line)) turn.deny(callId);
      else if (this.#lines.length > 0) turn.answer(callId, this.#lines.shift());
      else this.#advanceSoon();
      return;
    }
    // A line that isn't a yes or a no was written as a message, and stays one.
    if (YES.test(line) || NO.test(line)) this.#lines.shift();
    if (YES.test(line)) turn.approve(callId);
    else turn.deny(callId);
  }

  #prompt(text: string, question?: Question): void {
    this.#question = question;
    this.#input.setPrompt(text);
    this.#screen.prompt(
      () => this.#input.prompt(true),
      () => question !== undefined && this.#question === question && question.stands(),
    );
  }

  #withdraw(): void {
    this.#question = undefined;
    this.#input.setPrompt('');
  }

  /** Empties the line that is being typed, and returns what it held. */
  #takeHalfLine(): string {
    const { line } = this.#input;
    if (!this.#typed || this.#inputEnded || !line) return '';
    for (const name of ['e', 'u']) this.#input.write('', { ctrl: true, name });
    return line;
  }
}

/** A call that a tool made can't outlive that tool, so it can't wait for another day. A sub-agent's own call can. */
function canWait(turn: Turn, { callId, parent }: PendingApproval): boolean {
  if (parent === undefined) return true;
  // A sub-agent's calls aren't in this round, so the call that started it speaks for them.
  return !turn
    .getSnapshot()
    .context.round.calls.some(
      (call) => call.id === callId || (call.id === parent && (call.parent !== undefined || call.waiting === 'held')),
    );
}

function isStuck(turn: Turn): boolean {
  const open = turn.getSnapshot().context.round.calls.filter(isOpen);
  return open.length > 0 && open.every(awaitsHost) && canBeLeft(open) && turn.approvals().length > 0;
}
