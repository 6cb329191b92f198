/** A plan as source code. Whatever came from a trace is written by `literal`, and never into a comment or a name. */
import { inspect } from 'node:util';
import { isJsonObject } from '../../messages/json.ts';
import { clip } from '../../messages/quote.ts';
import type { Plan, PlannedStep } from './plan.ts';
import type { Setup } from './setup.ts';

const WIDTH = 110;

interface Trial {
  tried: boolean;
  /** How the plan failed to do what the trace shows. */
  departure?: string;
}

export function printTest({ opening, title, setup, steps, states, ending }: Plan, { tried, departure }: Trial): string {
  const { tools, fallbacks } = setup;
  const name = `${opening.agent}: ${clip(title.replace(/\s+/g, ' '), 60)}`;
  const lines = [
    ...(tools.size > 0 ? ["import { tool } from 'turnwright';"] : []),
    `import { createStepper${fallbacks > 0 ? ', scriptedModel' : ''} } from 'turnwright/testing';`,
    "import { expect, test } from 'vitest';",
    '',
    `// Replays a turn of ${new Date(opening.at).toISOString()} in an empty conversation, with the recorded responses and`,
    '// results. To test your own agent, put its options here.',
    `const agent = ${literal(agentOf(setup))};`,
    '',
    `test(${literal(name)}, async () => {`,
    ...(tried ? [] : ['  // This turn is too long for its replay to have been tried.']),
    ...(departure === undefined ? [] : departureLines(departure)),
    '  const stepper = createStepper(agent);',
    ...steps.flatMap(stepLines),
    '',
    "  const states = stepper.trace.flatMap((seen) => (seen.type === 'state' ? [seen.state] : []));",
    `  expect(states).toEqual(${literal(states, '  ', 26)});`,
    ...(ending
      ? [`  expect(stepper.result).toMatchObject(${literal(ending)});`]
      : ['  // The trace ends before the turn does.', '  expect(stepper.result).toBeUndefined();']),
    '});',
    '',
  ];
  return lines.join('\n');
}

/** Printed as it is. */
class Code {
  readonly print: (indent: string) => string;

  constructor(print: Code['print']) {
    this.print = print;
  }
}

const code = (text: string): Code => new Code(() => text);

function agentOf({ tools, verdicts, fallbacks, options }: Setup): object {
  const standIns = Array.from(tools, ([name, tool]): [string, Code] => [
    name,
    new Code((indent) => `tool(${literal({ ...tool, run: code("() => 'not recorded'") }, indent, name.length + 8)})`),
  ]);
  const beforeCall = new Code((indent) => `({ callId }) => new Map(${literal([...verdicts], indent, 40)}).get(callId)`);
  return {
    tools: tools.size > 0 ? Object.fromEntries(standIns) : undefined,
    hooks: verdicts.size > 0 ? { beforeCall } : undefined,
    fallbacks: fallbacks > 0 ? Array.from({ length: fallbacks }, () => code('scriptedModel()')) : undefined,
    ...options,
  };
}

function departureLines(departure: string): string[] {
  return [
    '  // This fails as it stands, since the turn depended on something that the trace does not hold: earlier history,',
    '  // a hook, a store, the clock or another version. Add that, and then remove the next line.',
    `  console.warn(${literal(`The replay departs from the trace: ${departure}`)});`,
  ];
}

function stepLines({ step: [method, ...rest], cut }: PlannedStep): string[] {
  const given = rest.filter((argument) => argument !== undefined);
  const call = `  await stepper.${method}(${given.map((argument) => literal(argument, '  ', 24)).join(', ')});`;
  return cut
    ? ['  // The trace had cut a text here, so only its start is replayed. Cut arguments are left out.', call]
    : [call];
}

/** JSON as JavaScript, on one line if that fits after `taken` characters. Fields that are undefined are left out. */
function literal(value: unknown, indent = '', taken = 0): string {
  if (value instanceof Code) return value.print(indent);
  if (typeof value === 'string') return stringLiteral(value);
  if (typeof value !== 'object' || value === null) return String(value);
  const inner = `${indent}  `;
  const items = isJsonObject(value)
    ? Object.entries(value).flatMap(([key, each]) =>
        each === undefined ? [] : `${keyLiteral(key)}: ${literal(each, inner, key.length + 2)}`,
      )
    : (value as unknown[]).map((each) => literal(each, inner));
  const line = items.join(', ');
  const [open, close] = isJsonObject(value) ? '{}' : '[]';
  if (indent.length + taken + line.length > WIDTH || line.includes('\n'))
    return `${open}\n${items.map((item) => `${inner}${item},\n`).join('')}${indent}${close}`;
  return open === '{' && line ? `{ ${line} }` : `${open}${line}${close}`;
}

/** Without brackets, `__proto__` would set the object's prototype. */
function keyLiteral(key: string): string {
  if (key === '__proto__') return "['__proto__']";
  return /^[A-Za-z_$][\w$]*$/.test(key) ? key : stringLiteral(key);
}

/** What would hide or reorder code in an editor, and what vitest and Vite look for even inside a string. */
const ACTIVE =
  /[\p{Bidi_Control}\u2028\u2029]|@(?=vitest|jest|module-tag)|(?<=sourceMappingURL)=|(?<=import)\.(?=meta)/gu;

function stringLiteral(text: string): string {
  return inspect(text, { maxStringLength: Infinity, breakLength: Infinity }).replace(
    ACTIVE,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}
