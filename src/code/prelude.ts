/**
 * Runs in the sandbox before the script, and gives it `console` and `tools`. The script can change anything that this
 * relies on, so no limit is kept here. Text crosses as JSON, which keeps NULs and lone surrogates intact.
 */
export const PRELUDE = String.raw`(print, call, settle) => {
  const { parse, stringify } = JSON;
  const kindOf = (value) => Object.prototype.toString.call(value).slice(8, -1);

  const readable = (key, value) => {
    if (value instanceof Map || value instanceof Set) return [...value];
    const opaque = typeof value === 'number' ? !Number.isFinite(value) : /BigInt|Error|Promise|RegExp|Iterator|Generator|Buffer|Weak/.test(kindOf(value));
    return opaque ? String(value) : value;
  };
  const show = (value) => {
    const plain = readable('', value);
    try {
      return typeof plain === 'object' ? stringify(plain, readable) : String(plain);
    } catch (error) {
      return '[' + error + ']';
    }
  };
  const log = (...values) => print(stringify(values.map(show).join(' ') + '\n'));
  globalThis.console = { log, info: log, warn: log, error: log, debug: log };

  // JSON would turn these into null or {}, and the tool would run with something that the script didn't pass.
  function faithful(key, value) {
    // By now a date has been through its toJSON.
    const given = this[key] instanceof Date && value === null ? this[key] : value;
    const unwritable = typeof value === 'number' ? !Number.isFinite(value) : given !== value;
    const kind = unwritable ? String(given) : kindOf(value);
    if (/^(Object|Array|String|Number|Boolean|Null)$/.test(kind)) return value;
    if (value === undefined && !Array.isArray(this)) return value;
    throw new TypeError('Nothing was done: ' + (key || 'the input') + " can't be sent as JSON: " + kind);
  }
  const waiting = new Map();
  const toolNamed = (name) => (input = {}, ...more) => {
    if (more.length > 0) throw new TypeError('Nothing was done: a tool takes one object of arguments');
    const id = call(stringify(name), stringify(input, faithful));
    return new Promise((resolve, reject) => waiting.set(id, { resolve, reject }));
  };
  const isProbe = (name) => typeof name !== 'string' || name === 'then' || name === 'toJSON';
  globalThis.tools = new Proxy({}, { get: (_, name) => (isProbe(name) ? undefined : toolNamed(name)) });

  const fail = (error) => {
    const place = /script\.js:(\d+)/.exec(error?.stack);
    settle(stringify(show(error) + (place ? ' (line ' + place[1] + ')' : '')));
  };
  const succeed = (value) => {
    if (value !== undefined) log(value);
    settle();
  };
  return {
    fail,
    start: (script) => void (async () => succeed(await script()))().catch(fail),
    answer(json) {
      const { id, text, isError, refused } = parse(json);
      const { resolve, reject } = waiting.get(id);
      waiting.delete(id);
      if (isError) reject(Object.assign(new Error(text), { refused }));
      else resolve(text);
    },
  };
}`;
