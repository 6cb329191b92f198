/** The `${...}` in a server's settings. What can't be filled in is a problem, so that it is never sent as it stands. */
import { homedir } from 'node:os';
import { basename, sep } from 'node:path';
import { z } from 'zod';
import type { Secrets } from './secrets.ts';

/** What variables are filled in from, beside the environment. */
export interface Scope {
  workspaceFolder: string;
  inputs: Record<string, string | undefined>;
}

/** An environment variable or an editor's, with any default. A script's `${a + b}` or `${name#x}` is neither. */
const VARIABLE = /\$\{(?:(\w+):(?!-))?([\w./-]+)(?::-((?:(?!\$\{)[^}])*))?\}|\{env:(\w+)\}/g;
/** Some hosts need no braces. Elsewhere than in a whole value, a `$` is just a character. */
const BARE_VARIABLE = /^(\w+ )?\$([A-Z_][A-Z\d_]*)$/;
const OTHERS_VARIABLE = /\$\{\w+:[^}\d][^}]*\}|\$\{\{|\{file:|(?:^|^\w+ |=)\$env:\w+$/;
/** The blanks in a README's example. */
const BLANKS = [
  /<[\w .-]+>/,
  /\{\{ ?\w[\w. -]*\}\}/,
  /[[{]?(?:your|insert|enter|paste)[_-][\w-]{0,40}(?:key|token|secret|password|here)[\]}]?/,
  /replace[_-]?me/,
];
export const PLACEHOLDER = new RegExp(
  `${OTHERS_VARIABLE.source}|(?:^|[ =/]|[_-](?=<))(?:${BLANKS.map(({ source }) => source).join('|')})(?:$|[&/])`,
  'i',
);
/** In an argument, these may be meant for a shell. */
const SHELL_VARIABLE = /\$\{|(^|[ =])(%[A-Z_]{3,}%|\$\([^)]+\))($|&)/;

type Text = z.ZodType<string>;

/** Schemas that fill in variables: `text` for a command and its arguments, `setting` where credentials go. */
export function textSchemas({ workspaceFolder, inputs }: Scope, secrets: Secrets): { text: Text; setting: Text } {
  const places = new Map([
    ['workspaceFolder', workspaceFolder],
    ['workspaceFolderBasename', basename(workspaceFolder)],
    ['userHome', homedir()],
    ['pathSeparator', sep],
    ['/', sep],
  ]);
  const sources = new Map([
    ['env', { values: process.env, missing: (name: string) => `the environment variable ${name} is not set` }],
    ['input', { values: inputs, missing: (name: string) => `no value was given for the input ${name}` }],
  ]);

  const fillIn = (template: string, context: z.RefinementCtx): string =>
    template.replace(VARIABLE, (written, kind?: string, braced?: string, fallback?: string, plain = '') => {
      const name: string = braced ?? plain;
      const place = kind ? undefined : places.get(name);
      if (place) return place;
      const source = sources.get(kind ?? 'env');
      const value = source && Object.hasOwn(source.values, name) ? source.values[name] : undefined;
      if (value) secrets.add(name, value);
      else if ((value ?? fallback) === undefined)
        context.addIssue(source?.missing(name) ?? `${written} is unknown here`);
      return value || (fallback ?? '');
    });

  const without = (...placeholders: RegExp[]): Text =>
    z
      .union([z.string(), z.number(), z.boolean()], 'expected text')
      .transform(String)
      .refine((template) => {
        const rest = template.replace(VARIABLE, (_, _kind, _name, fallback = '.') => fallback);
        return !placeholders.some((placeholder) => placeholder.test(rest));
      }, 'it still holds a placeholder');
  return {
    text: without(PLACEHOLDER).transform(fillIn),
    setting: without(PLACEHOLDER, SHELL_VARIABLE).transform((template, context) =>
      fillIn(template.replace(BARE_VARIABLE, '$1${$2}'), context),
    ),
  };
}
