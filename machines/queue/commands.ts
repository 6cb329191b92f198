/** Why the engine starts a turn straight after another: to address its held words, or to let it carry on. */
export type FollowUp = 'routing' | 'continue';

/** Everything the queue chart can ask of its driver. The comment on each names the event that answers it. */
export type QueueCommand =
  /** Take the next job from those that wait, stopping its turn first if `closing`: `checked` or `emptied`. */
  | { type: 'take'; closing: boolean }
  /** Join the line, and take the conversation if ours is first: `checked`. */
  | { type: 'claim'; ifBusy: 'wait' | 'reject' | 'takeOver' }
  /** `line.moved`. */
  | { type: 'waitInLine' }
  /** Let the job's turn end without waiting any longer, and leave its message in line. */
  | { type: 'detachTurn'; silence: boolean }
  /** Read what the last owner left, taking nothing: `found`. */
  | { type: 'look' }
  /** Take the conversation if nobody is at work, and read that again: `found`. */
  | { type: 'claimLeftovers' }
  /** Put the turn and the messages that were left at the front of the queue. */
  | { type: 'adopt' }
  /** Make the wake-up that was left this agent's, and queue its turn if it is `due`. */
  | { type: 'adoptWake'; due: boolean }
  /** Give whoever called `resume` the first turn in the queue, if any was `found`. */
  | { type: 'answerResume'; found: boolean }
  /** Store what is known of the last owner's turn, running nothing: `wound.up`. */
  | { type: 'windUp' }
  /** Let the job have the conversation: `turn.ended` or `job.done`. */
  | { type: 'run' }
  /** Fail the job, since the conversation can't be had. It is answered in the same way. */
  | { type: 'refuse' }
  /** Let a job that has no turn end undone, and leave its messages in the journal: `job.done`. */
  | { type: 'abandon' }
  /** Let whoever awaits the last turn's result act on it: `yielded`. */
  | { type: 'yield'; kind: FollowUp }
  /** Put a turn of the engine's own at the front of the queue. */
  | { type: 'followUp'; kind: FollowUp }
  /** `wake.elapsed`. */
  | { type: 'setWake'; seconds: number }
  | { type: 'cancelWake' }
  /** Take this turn's wake-up out of the journal too. */
  | { type: 'eraseWake'; origin: string }
  /** Stop the turn that was taken, if it is or follows from this one. */
  | { type: 'stopTurn'; origin: string }
  /** Tell the turn that was taken that the agent is closing. */
  | { type: 'closeTurn'; park?: { graceMs: number } }
  /** End every waiting turn, parked or stopped, and leave its message in the journal. */
  | { type: 'leaveWaiting'; park: boolean }
  /** Nothing more can follow from this turn, so its signal can be let go. */
  | { type: 'forget'; origin: string }
  /** Wait, then try again to journal what an outage left unwritten: `rewritten`. */
  | { type: 'rewrite'; delayMs: number }
  /** Leave the line, and tell those who wait for the queue that it has no more work. */
  | { type: 'rest' };
