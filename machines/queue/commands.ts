/** Why the engine starts a turn straight after another: to address its held words, or to let it carry on. */
export type FollowUp = 'routing' | 'continue';

/** Everything the queue chart can ask of its driver. The comment on each names the event that answers it. */
export type QueueCommand =
  /** Take the next job from those that wait, stopping its turn first if `stopping`: `checked` or `emptied`. */
  | { type: 'take'; stopping: boolean }
  /** Take the conversation for that job: `checked`. */
  | { type: 'claim' }
  /** Take the conversation, and put what its last owner left at the front of the queue: `recovered`. */
  | { type: 'recover' }
  /** Store what is known of the last owner's turn, running nothing: `wound.up`. */
  | { type: 'windUp' }
  /** Let the job have the conversation: `turn.ended` or `job.done`. */
  | { type: 'run' }
  /** Fail the job, since the conversation can't be had. It is answered in the same way. */
  | { type: 'refuse' }
  /** Let whoever awaits the last turn's result act on it: `yielded`. */
  | { type: 'yield'; kind: FollowUp }
  /** Put a turn of the engine's own at the front of the queue. */
  | { type: 'followUp'; kind: FollowUp }
  | { type: 'wakeUp' }
  /** `wake.elapsed`. */
  | { type: 'setWake'; seconds: number }
  | { type: 'cancelWake' }
  /** Stop the turn that was taken, if it is or follows from this one. */
  | { type: 'stopTurn'; origin: string }
  /** Tell the turn that was taken that the agent is closing. */
  | { type: 'closeTurn' }
  /** Leave every waiting message in the journal, behind the turn that parked. */
  | { type: 'parkWaiting' }
  /** Nothing more can follow from this turn, so its signal can be let go. */
  | { type: 'forget'; origin: string }
  /** Wait, then try again to journal what an outage left unwritten: `rewritten`. */
  | { type: 'rewrite'; delayMs: number }
  /** Tell those who wait for the queue that it has no more work. */
  | { type: 'rest' };
