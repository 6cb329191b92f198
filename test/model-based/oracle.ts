/**
 * What a turn must do, written from its description as one straight-line program. It takes the stepper's steps, and
 * knows nothing of the machine: no guard, event or context. It covers only what the worlds ask of it.
 */
const ENDS = ['finalizing', 'completed', 'stopped', 'failed'];
const REFUSED = ['marked', 'denied'];
const CUTS = { max_tokens: 'max_tokens', model_context_window_exceeded: 'context_window', who_knows: 'unknown' };
/** What each further request goes without, after a rejection. Signed thinking goes with whatever came before it. */
const GUESSES = [
  [],
  ['thinking'],
  ['thinking', 'image'],
  ['thinking', 'reply'],
  'probes',
  ['thinking', 'image', 'reply'],
];

export class Oracle {
  /** What a host can see. */
  seen = {
    states: [],
    history: [],
    requests: [],
    runs: [],
    posts: [],
    waits: 0,
    messageRejected: false,
    result: undefined,
  };
  #agent;
  #sessionsContinue;
  #arranged = [];
  #state;
  #turn;
  #round;
  #contextTokens = 0;
  /** Why writes fail, once they do. */
  #storeLost;
  #resultsStaged = false;

  constructor(agent, { sessionsContinue = true } = {}) {
    this.#agent = agent;
    this.#sessionsContinue = sessionsContinue;
  }

  play(steps) {
    for (const [name, ...args] of steps) {
      if (args[0]?.nth) this.#arranged.push({ name, ...args[0] });
      else this[name](...args);
    }
    this.#post();
  }

  // The host

  send(_text, { output } = {}) {
    const left = this.#state === 'crashed' && this.#turn;
    this.#turn = { rounds: 0, refusedRounds: 0, model: 0, failures: 0, output, guesses: [...GUESSES], without: [] };
    this.seen.result = undefined;
    const opening = output ? ['input', '[output]'] : ['input'];
    if (left) this.seen.states.push('preparing');
    else if (!this.#enter('preparing')) return void this.#write(...opening);
    if (left) this.#settleLeftovers(left);
    if (this.#write(...opening)) this.#nextRequest(undefined);
  }

  resume() {
    const turn = this.#turn;
    turn.recovering = this.#round !== undefined;
    if (!this.#enter('preparing')) return;
    if (turn.ending) return this.#end('completed', turn.ending);
    if (!this.#round) return this.#request();
    if (!this.#enter('streaming')) return;
    turn.recovering = false;
    this.#round.recovered = true;
    for (const call of this.#round.calls.filter(({ status }) => status === 'running')) {
      if (call.tool.idempotent) this.#start(call);
      else call.status = 'unknown';
    }
    this.#awaitCalls();
  }

  stop() {
    const state = this.#state;
    this.#turn.stopped = true;
    if (this.#round) this.#round.unposted = [];
    if (state === 'boundary.committing' || state === 'dropped' || ENDS.includes(state)) return;
    const hasRound = this.#round || state === 'streaming';
    if (hasRound) this.#drop('[turn-interrupted]', 'stopped', 'stopped');
    else this.#end('stopped', 'stopped');
  }

  close() {
    if (ENDS.includes(this.#state)) return;
    const open = this.#openCalls();
    const awaitsPeople = this.#state === 'waiting_for_tools' && open.every(({ status }) => status === 'asks');
    if (awaitsPeople || this.#turn.recovering) this.#end('stopped', 'parked');
    else this.stop();
  }

  park() {
    if (this.#state === 'dropped' || ENDS.includes(this.#state)) return;
    if (this.#state === 'boundary.committing') this.#turn.parks = true;
    else if (this.#openCalls().some(({ status }) => status === 'running')) {
      // A sub-agent that runs no tool parks at once.
      for (const call of this.#openCalls()) if (call.name === 'child') call.status = 'asks';
      if (this.#enter('parking')) this.#goOn();
    } else {
      if (this.#round) this.#round.unposted = [];
      this.#end('stopped', 'parked');
    }
  }

  approve(name) {
    const call = this.#find(name, 'asks');
    if (call.tool.external) this.#goOn();
    else this.#start(call);
  }

  answer(name) {
    this.#settled(this.#find(name, 'asks'), 'ok');
  }

  deny(name) {
    const child = this.#find('child', 'asks');
    if (child) child.status = 'running';
    else this.#settled(this.#find(name, 'asks'), 'denied');
  }

  crash() {
    this.#state = 'crashed';
  }

  failWrite() {
    this.#storeLost ??= 'error';
  }

  takeOver() {
    this.#storeLost ??= 'superseded';
  }

  advance() {
    if (this.#state === 'backoff') this.#restart();
    else if (this.#state === 'parking') this.#end('stopped', 'parked');
  }

  /** An event about an earlier request, or one that is out of place, changes nothing. */
  stray() {}

  // The model

  respond(script) {
    if (this.#state === 'diagnosing') return this.#probed(!script.status);
    // It answers a sub-agent, which then either asks for an approval or is done.
    if (this.#state === 'waiting_for_tools')
      return this.#settled(this.#find('child', 'running'), script.blocks[0].call ? 'asks' : 'ok');
    if (script.status || script.error) return this.#requestFailed(script);
    const turn = this.#turn;
    if (this.#state === 'restarting') {
      return this.#request();
    }
    const { blocks = [], stop } = script;
    const calls = blocks.filter((block) => block.call).map((block) => this.#read(block));
    const words = blocks.filter((block) => typeof block === 'string');
    const miswritten = words.some((text) => text.startsWith('<function='));
    turn.hadWords ||= words.length > 0;
    if (stop === 'refusal') return this.#refused(calls);

    turn.failures = 0;
    this.#resultsStaged = false;
    this.#contextTokens = script.usage?.inputTokens ?? 0;
    this.#round = { calls, words, miswritten, unposted: [], cut: CUTS[stop], paused: stop === 'pause_turn' };
    if (this.#round.cut) for (const call of calls) call.status = `cut by ${this.#round.cut}`;
    if (this.#openCalls().length === 0) return this.#boundary();
    for (const call of calls) {
      if (!call.whole) call.status = 'marked';
      else if (call.tool.needsApproval) call.status = 'asks';
      else this.#start(call);
    }
    this.#awaitCalls();
  }

  #read({ call: name, input, arguments: text }) {
    const whole = text === undefined || text === 'null';
    return { name, input, whole, tool: this.#agent.tools[name], status: 'new' };
  }

  #refused(calls) {
    if (this.#agent.resultGuard && this.#resultsStaged && !this.#turn.withheld) {
      this.#turn.withheld = true;
      this.#resultsStaged = false;
      return this.#restart();
    }
    this.#drop(calls.length > 0 && '[turn-refused]', 'completed', 'refusal');
  }

  #requestFailed({ status, error, headers, body, blocks = [] }) {
    const turn = this.#turn;
    const { retry, fallbacks = [], context } = this.#agent;
    const transient = status === 529 || error === 'overloaded_error';
    const waitsTooLong = headers?.['retry-after'] > 300;
    turn.hadWords ||= blocks.length > 0;
    if (context && body?.includes('too long')) {
      turn.mustShorten = true;
      this.#restart();
    } else if (body?.startsWith('tools.0')) {
      turn.without = ['thinking', 'tool'];
      this.#restart();
    } else if (status === 400 && turn.guesses.length > 0) this.#guess();
    else if (transient && turn.failures < retry.retries && !waitsTooLong) {
      turn.failures++;
      this.#enter('backoff');
    } else if (transient && turn.model < fallbacks.length) {
      turn.model++;
      turn.failures = 0;
      this.#restart();
    } else if (this.#state === 'restarting') this.#request();
    else this.#drop(blocks.length > 0 && '[turn-failed]', 'failed', 'error');
  }

  #guess() {
    const guess = this.#turn.guesses.shift();
    if (guess !== 'probes') {
      this.#turn.without = guess;
      this.#restart();
    } else if (this.#enter('diagnosing')) this.seen.requests.push(`probe by ${this.#model()}`);
  }

  /** The turn goes on only if the provider takes both a plain request and the turn's own message. */
  #probed(accepted) {
    const probes = (this.#turn.probes ??= []);
    if (probes.push(accepted) < 2) this.seen.requests.push(`probe by ${this.#model()}`);
    else if (probes.every(Boolean)) this.#guess();
    else {
      this.seen.messageRejected = probes[0];
      this.#end('failed', 'error');
    }
  }

  #nextRequest(sessionState) {
    this.#turn.mustShorten = this.#contextTokens > (this.#agent.context?.budget ?? Infinity);
    if (this.#turn.mustShorten || sessionState === 'restarting') this.#restart();
    else if (!sessionState || this.#enter(sessionState)) this.#request();
  }

  #restart() {
    if (this.#state !== 'restarting' && !this.#enter('restarting')) return;
    if (this.#turn.mustShorten) this.seen.requests.push(`summary by ${this.#model()}`);
    else this.#request();
  }

  #request() {
    this.#turn.mustShorten = false;
    if (!this.#enter('streaming')) return;
    if (this.#agent.hooks?.beforeRequest({ round: this.#turn.rounds }).stop) this.#end('completed', 'hook_ended');
    else this.seen.requests.push([this.#model(), ...this.#turn.without].join(' without '));
  }

  #model() {
    return this.#agent.fallbacks?.[this.#turn.model - 1]?.id ?? 'scripted';
  }

  // Calls

  settle(name, outcome = {}) {
    const call = this.#find(name, 'running');
    if (call.input?.calls) {
      // Words that are out can't be made private, so the skip is refused.
      // Nor does any call begin in a turn that is being parked.
      if (this.#round.spoke || this.#state === 'parking') return this.#settled(call, 'ok');
      const nested = { ...this.#read({ call: call.input.calls[0] }), parent: call };
      this.#round.calls.push(nested);
      return this.#start(nested);
    }
    this.#round.endsTurn ||= outcome.endTurn || call.tool.role === 'skip';
    if (call.parent) call.parent.status = 'ok';
    this.#settled(call, outcome.throws ? 'error' : 'ok');
  }

  #find(name, status) {
    return this.#round.calls.find((call) => call.name === name && call.status === status);
  }

  #openCalls() {
    return this.#round?.calls.filter(({ status }) => ['new', 'asks', 'running'].includes(status)) ?? [];
  }

  #start(call) {
    call.status = 'running';
    this.seen.runs.push(call.name);
  }

  #awaitCalls() {
    if (this.#enter('waiting_for_tools')) this.#goOn();
  }

  #settled(call, status) {
    call.status = status;
    this.#goOn();
  }

  #goOn() {
    const open = this.#openCalls();
    if (this.#state === 'parking') {
      if (!open.some(({ status }) => status === 'running')) this.#end('stopped', 'parked');
      return;
    }
    if (open.length > 0 && open.every(({ status }) => status === 'asks')) this.seen.waits++;
    if (open.length === 0) this.#boundary();
    else if (!open.some(({ tool }) => tool.role === 'send' || tool.role === 'script')) this.#decideWords();
  }

  // Words

  #decideWords() {
    const round = this.#round;
    const skips = round.calls.some(({ tool }) => tool.role === 'skip');
    this.#turn.sent ||= round.calls.some(
      ({ tool, status }) => tool.role === 'send' && ['ok', 'error'].includes(status),
    );
    const words = round.words.splice(0);
    const isOutput = this.#turn.output && round.calls.length === 0;
    if (skips || isOutput || round.miswritten || this.#turn.sent) return;
    round.unposted.push(...words);
    round.spoke ||= words.length > 0;
  }

  #post() {
    this.seen.posts.push(...(this.#round?.unposted.splice(0) ?? []));
  }

  // The end of a round

  #boundary() {
    const turn = this.#turn;
    const round = this.#round;
    const answer = round.words.join();
    this.#decideWords();
    if (!this.#enter('boundary.ready')) return;
    this.#post();
    if (!this.#enter('boundary.committing') || !this.#commit()) return;
    turn.rounds++;

    const nothingRan = round.calls.length > 0 && round.calls.every(({ status }) => REFUSED.includes(status));
    turn.refusedRounds = nothingRan || round.miswritten ? turn.refusedRounds + 1 : 0;
    const { rounds, refusedRounds = 8 } = this.#agent.limits;
    const answered = round.calls.length === 0 && !round.paused && !round.miswritten;
    const mismatched = answered && !round.cut && turn.output && !answer.startsWith('{');
    if (round.cut) turn.ending = round.cut;
    else if (answered && !mismatched) turn.ending = 'end_turn';
    else if (round.endsTurn) turn.ending = 'tool_ended';
    else if (turn.rounds >= rounds || turn.refusedRounds >= refusedRounds) turn.ending = 'limit';
    else if (round.miswritten) this.#write('[tool-call]');
    else if (mismatched) this.#write('[output]');

    if (turn.stopped) this.#end('stopped', 'stopped');
    else if (turn.ending) this.#end('completed', turn.ending);
    else if (turn.parks) this.#end('stopped', 'parked');
    else this.#nextRequest(this.#sessionsContinue && !round.recovered ? 'resuming' : 'restarting');
  }

  #commit() {
    const own = this.#round.calls.filter(({ parent }) => !parent);
    const results = own.map(({ name, status }) => `${name}: ${status}`);
    this.#round = undefined;
    this.#resultsStaged = own.some(({ status }) => status === 'ok' || status === 'error');
    return this.#write('response', ...results);
  }

  #drop(notice, status, stopReason) {
    this.#round = undefined;
    this.#turn.recovering = false;
    this.#enter('dropped');
    if (notice && !this.#storeLost) this.seen.history.push(notice);
    this.#end(status, stopReason);
  }

  /** `send()` closes the books on a dead process's turn, running and posting nothing. */
  #settleLeftovers({ ending, hadWords }) {
    const { states, history } = this.seen;
    states.push('preparing');
    if (this.#round) {
      for (const call of this.#openCalls()) call.status = call.status === 'running' ? 'unknown' : 'abandoned';
      states.push('streaming', 'waiting_for_tools', 'boundary.ready', 'boundary.committing');
      this.#commit();
    }
    states.push('finalizing', ending ? 'completed' : 'stopped');
    if (ending && hadWords) history.push('[delivered]');
  }

  #write(...rows) {
    if (!this.#storeLost) this.seen.history.push(...rows);
    else if (!ENDS.includes(this.#state)) this.#end('failed', this.#storeLost);
    return !this.#storeLost;
  }

  #end(status, stopReason) {
    if (!this.#enter('finalizing')) return;
    if (status === 'completed' && this.#turn.hadWords) this.#write('[delivered]');
    this.#enter(status);
    this.seen.result = { status, stopReason, rounds: this.#turn.rounds };
  }

  /** Returns whether the turn is still in that state once all that was arranged for it has happened. */
  #enter(state) {
    this.seen.states.push((this.#state = state));
    const due = this.#arranged.filter((step) => step.at === state && --step.nth === 0);
    for (const { name } of due) this[name]();
    return this.#state === state;
  }
}
