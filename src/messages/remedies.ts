/** A change to what is sent, for a provider that won't take the context as it is. Stored history never changes. */
export type Remedy =
  /** No change. */
  | 'resend'
  | 'dropThinking'
  /** Those that the error or a diagnosis names. */
  | 'dropNamedTools'
  | 'dropNamedMedia'
  /** Old is what a response has followed, and new the rest. */
  | 'dropOldMedia'
  | 'dropNewMedia'
  | 'dropAllMedia'
  /** Old large results and old media give way to notes. */
  | 'trim'
  /** The strategy stands in for the older rounds, or for all that has been read. */
  | 'summarize'
  | 'summarizeAll'
  /** Only the start of each new result is shown. */
  | 'page'
  /** The result guard's batch. */
  | 'withholdStaged'
  | 'withholdResults'
  /** The messages of earlier turns that were never answered. */
  | 'withholdUnanswered'
  /** All that is new but the turn's own message, with all media and thinking, on top of any shortening. */
  | 'withholdAll';
