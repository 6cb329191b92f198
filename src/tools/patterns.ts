import { RE2JS } from 're2js';
import { checkLimit } from './check-limit.ts';
import { regExpOf } from './json-schema.ts';

export type Matcher = (text: string) => boolean;

/** Matches in linear time. RE2 lacks lookarounds, backreferences and counts over 1,000, so those still backtrack. */
export function matcherOf(pattern: string): Matcher {
  const native = regExpOf(pattern);
  try {
    const linear = RE2JS.compile(RE2JS.translateRegExp(native));
    return (text) => linear.test(text);
  } catch {
    return (text) => {
      if (checkLimit.endsAnything) return native.test(text);
      throw new Error(`this runtime can't limit the time that the pattern ${pattern} may take`);
    };
  }
}
