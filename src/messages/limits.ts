/** Bounds on what one response may hold. Each is well above real use. */
export const RESPONSE_LIMITS = {
  /** Characters of text, thinking and arguments together. Past it the turn fails. */
  characters: 16_000_000,
  /** Blocks of every kind. Past it the turn fails. */
  blocks: 10_000,
  /** Past it the turn fails. */
  calls: 512,
  /** Characters of one call's arguments. Past it that call is refused. */
  argumentCharacters: 4_000_000,
  /** Levels of nesting in one call's arguments. Past it that call is refused. */
  argumentDepth: 100,
  /** Levels of nesting in a provider's own block or fields. Past it the turn fails, since it could not be sent back. */
  blockDepth: 200,
} as const;
