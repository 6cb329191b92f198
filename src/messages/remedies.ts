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
  /** The words and arguments of the last response, and whatever quotes them. */
  | 'withholdResponse'
  /** Those three together, with all media and thinking. */
  | 'withholdNew'
  /** The same, on top of all shortening. */
  | 'withholdAll'
  /** Nothing stands in for what was cut. */
  | 'dropSummary';

const SHORTENING = new Set<Remedy>(['trim', 'summarize', 'summarizeAll', 'page', 'withholdAll', 'dropSummary']);

/** These add up, and `context: false` rules them out. */
export function shortens(remedy: Remedy): boolean {
  return SHORTENING.has(remedy);
}

/** These are no guess, so they stay underneath whatever is tried next. */
export function isNamed(remedy: Remedy): boolean {
  return remedy === 'dropNamedMedia' || remedy === 'dropNamedTools';
}
