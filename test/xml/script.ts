/** Builders of XML tool markup. Each takes the prefix that its tags carry. */
export const PREFIX = 'antml:';

export function head(name, prefix = '') {
  return `<${prefix}invoke name="${name}">`;
}

export function parameter(name, value, prefix = '') {
  const text = typeof value === 'string' ? value : JSON.stringify(value);
  return `<${prefix}parameter name="${name}">${text}</${prefix}parameter>`;
}

export function invoke(name, input = {}, prefix = '') {
  const parameters = Object.entries(input).map(([key, value]) => parameter(key, value, prefix));
  return [head(name, prefix), ...parameters, `</${prefix}invoke>`].join('\n');
}

export function block(invokes, prefix = '') {
  return [`<${prefix}function_calls>`, ...[invokes].flat(), `</${prefix}function_calls>`].join('\n');
}

/**
 * A stand-in script with its calls written as one block of XML text. A call with raw `arguments` holds them in place
 * of parameters, which marks it. Unless the script stops cleanly, the block is left open.
 */
export function asXml(script) {
  const isCall = (part) => part.call !== undefined;
  const { blocks = [], stop = 'tool_use', ...rest } = script;
  const calls = blocks.filter(isCall);
  if (calls.length === 0) return script;
  const invokes = calls.map(({ call, input, arguments: raw, open }) => {
    const written = raw === undefined ? invoke(call, input) : `${head(call)}${raw}</invoke>`;
    return open ? written.slice(0, -'</invoke>'.length) : written;
  });
  const clean = (stop === 'tool_use' || stop === 'end_turn') && !script.error && !script.end;
  const text = clean ? block(invokes) : ['<function_calls>', ...invokes].join('\n');
  return { ...rest, blocks: [...blocks.filter((part) => !isCall(part)), text], stop: clean ? 'end_turn' : stop };
}
