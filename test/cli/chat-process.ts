import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { openSync } from 'node:fs';
import { dirname } from 'node:path';
import { fileURLToPath } from 'node:url';
import { stripVTControlCharacters } from 'node:util';
import { onTestFinished } from 'vitest';
import { standIn } from '../stand-in/start.ts';
import { newPath, open } from '../stores/fixtures.ts';

const here = (path) => fileURLToPath(new URL(path, import.meta.url));

export const KEY = 'test-key-0123456789';
export const TOOLS = ['--tools', here('chat-tools.mjs')];
/** What a terminal would obey: to clear itself, set its title, overwrite a line and reverse the text. */
export const HOSTILE = '\x1b[2J\x1b]0;title\x07\r\x9b31m\x7f\u202e';
export const UNPRINTABLE = /[^\P{Cc}\t\n]|\u202e/u;

/** Makes the pipes pass for a keyboard and a screen, so that lines are edited as they are in a terminal. */
const TERMINAL = 'process.stdin.isTTY = process.stderr.isTTY = true; process.stderr.hasColors = () => false';
const AS_TYPED = ['--import', `data:text/javascript,${TERMINAL}`];

/** Starts the built command. With `file`, its standard output goes there. */
export function turnwright(args, { cwd = '.', env = {}, typed = false, file = '' } = {}) {
  const child = spawn(process.execPath, [...(typed ? AS_TYPED : []), here('../../dist/src/cli/main.js'), ...args], {
    cwd,
    env,
    stdio: ['pipe', file ? openSync(file, 'w') : 'pipe', 'pipe'],
  });
  onTestFinished(() => void child.kill('SIGKILL'));
  const output = { stdout: '', stderr: '' };
  let unread = '';
  let grew = () => {};
  for (const name of ['stdout', 'stderr']) {
    child[name]
      ?.setEncoding('utf8')
      .on('data', (text) => ((output[name] += text), (unread += stripVTControlCharacters(text)), grew()));
  }
  child.stdin.on('error', () => {});
  const ended = once(child, 'close').then(([code]) => ({ code, ...output }));
  return {
    child,
    ended,
    type: (line) => child.stdin.write(`${line}\n`),
    /** Ends the input with this text, and waits for the exit. */
    end: (text = '') => (child.stdin.end(text), ended),
    /** Resolves once this text has appeared since the last that was waited for. */
    async shows(text) {
      while (!unread.includes(text)) {
        const exited = await Promise.race([new Promise((resolve) => (grew = resolve)), ended]);
        if (exited && !unread.includes(text)) throw new Error(`It exited without "${text}": ${JSON.stringify(exited)}`);
      }
      unread = unread.slice(unread.indexOf(text) + text.length);
    },
  };
}

/** A folder, a stand-in, and `turnwright chat` between them. */
export async function chatting(...scripts) {
  const api = await standIn(...scripts);
  const path = newPath('turnwright.db');
  const cwd = dirname(path);
  const chat = (args = [], { typed = false, env = {}, file = '' } = {}) =>
    turnwright(['chat', '--provider', 'anthropic', '--base-url', api.url, '--key-env', 'CHAT_KEY', ...args], {
      cwd,
      typed,
      file,
      env: { CHAT_KEY: KEY, ...env },
    });
  return { api, cwd, path, chat, history: (name = 'main') => open(path, { readOnly: true }).history(name) };
}
