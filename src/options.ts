import { z } from 'zod';

/** Checks what a host passed to `owner`, and throws a `TypeError` that names each wrong field. Values aren't quoted. */
export function parseOptions<Schema extends z.ZodType>(
  owner: string,
  schema: Schema,
  given: unknown,
): z.output<Schema> {
  const parsed = schema.safeParse(given);
  if (parsed.success) return parsed.data;
  const problems = parsed.error.issues.map(({ path, message }) => `${path.join('.') || 'options'}: ${message}`);
  throw new TypeError(`${owner}: ${problems.join('; ')}`);
}

/** An option that must be a function. It is passed through as it is. */
export function functionOption<Fn>(): z.ZodType<Fn> {
  return z.custom<Fn>((value) => typeof value === 'function', 'expected a function');
}

/** An option that must be an object with these methods. It is passed through as it is. */
export function objectWith<Shape>(what: string, ...methods: (keyof Shape & string)[]): z.ZodType<Shape> {
  const hasMethods = (value: unknown): boolean =>
    value != null && methods.every((method) => typeof (value as Shape)[method] === 'function');
  return z.custom<Shape>(hasMethods, `expected ${what}, with ${methods.map((method) => `${method}()`).join(', ')}`);
}
