/** What an agent must do between turns, as its host sees it. It knows nothing of the chart's guards or events. */
const READDRESSES = 2;

export class Oracle {
  /** How each turn that was announced has ended, the messages in the history, and what the agent is doing. */
  seen = { turns: [], inputs: [], doing: 'resting.idle' };
  #continues;
  #sent = 0;
  #waiting = [];
  #running;
  #followUps = { readdress: 0, continue: 0 };
  #wake = false;
  #closed = false;
  #unwritten = false;
  #leftOver = false;

  constructor({ autoContinue = 0 } = {}) {
    this.#continues = autoContinue;
  }

  send() {
    this.#waiting.push({ text: `message ${++this.#sent}` });
    if (this.#running === undefined) this.#next();
  }

  sendAndStop() {
    this.#waiting.push({ text: `message ${++this.#sent}`, silent: true });
    this.seen.turns.push('stopped');
  }

  sendInOutage() {
    this.#sent++;
    this.seen.turns.push('error');
  }

  crash() {
    this.seen = { ...this.seen, turns: [], doing: 'resting.idle' };
    this.#running = undefined;
    this.#leftOver = true;
  }

  resume() {
    if (this.#leftOver) this.#begin();
  }

  answer(onResult, unaddressed = false) {
    const counts = this.#followUps;
    if (!unaddressed) counts.readdress = 0;
    const kind = unaddressed && counts.readdress < READDRESSES ? 'readdress' : 'continue';
    const follows = kind === 'readdress' || counts.continue < this.#continues;
    this.#closed = onResult === 'close';
    if (!follows || onResult || this.#waiting.length > 0) return this.#end('end_turn');
    counts[kind]++;
    this.seen.turns[this.#running] = 'end_turn';
    this.#begin();
  }

  answerUnaddressed(onResult) {
    this.answer(onResult, true);
  }

  skipAndWake() {
    this.#wake = true;
    this.#end('tool_ended');
  }

  sleep() {
    this.#followUps = { readdress: 0, continue: 0 };
    this.#begin();
  }

  stop() {
    this.#wake = false;
    this.#end('stopped');
  }

  /** The wake-up follows from a later turn. */
  stopFirst() {}

  stopInOutage() {
    this.#unwritten = true;
    this.stop();
  }

  mend() {
    this.#unwritten = false;
    this.#next();
  }

  close() {
    this.#closed = true;
    for (const job of this.#waiting.filter(({ silent }) => !silent)) {
      job.silent = true;
      this.seen.turns.push('stopped');
    }
    this.stop();
  }

  park() {
    this.#closed = true;
    this.#abandonWaiting('parked');
  }

  takeOver() {
    this.#abandonWaiting('superseded');
  }

  /** A commit that holds a steer lands, but is never acknowledged. The steer is stored once, and gets its turn. */
  loseAck() {
    this.#waiting.push({ text: 'steer' });
    this.send();
    this.#end('error');
  }

  /** While the store fails us, another agent takes the conversation, and with it our waiting message. */
  handOver() {
    this.seen.inputs.push(`message ${++this.#sent}`, 'rival');
    this.seen.turns.push('superseded');
    this.#end('error');
  }

  #abandonWaiting(reason) {
    for (const { silent } of this.#waiting.splice(0)) if (!silent) this.seen.turns.push(reason);
    this.#end(reason);
  }

  #begin() {
    this.#wake = this.#leftOver = false;
    this.#running = this.seen.turns.push('running') - 1;
    this.seen.doing = 'running';
  }

  #end(reason) {
    if (this.#running !== undefined) this.seen.turns[this.#running] = reason;
    this.#running = undefined;
    this.#next();
  }

  #next() {
    for (let job; (job = this.#waiting.shift());) {
      this.seen.inputs.push(job.text);
      if (job.silent) continue;
      this.#followUps = { readdress: 0, continue: 0 };
      return this.#begin();
    }
    const rest = this.#unwritten ? 'rewriting' : this.#closed ? 'closed' : this.#wake ? 'sleeping' : 'idle';
    this.seen.doing = `resting.${rest}`;
  }
}
