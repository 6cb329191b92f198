export const DEFAULT_STORE = 'turnwright.db';

/** The value of a flag that takes a positive whole number, if it was given. */
export function countFlag(flag: string, given: string | undefined): number | undefined {
  if (given === undefined) return undefined;
  if (!/^[1-9]\d{0,14}$/.test(given)) throw new Error(`${flag}: expected a positive whole number`);
  return Number(given);
}
