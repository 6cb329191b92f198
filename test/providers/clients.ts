import { subscribe } from 'node:diagnostics_channel';
import http from 'node:http';
import { onTestFinished } from 'vitest';
import { standIn } from '../stand-in/start.ts';
import { agentOn, viaOpenAI } from './setup.ts';

/** The origin of each request that undici has been given. */
export const pooled = [];
subscribe('undici:request:create', ({ request }) => pooled.push(String(request.origin)));

/** Takes a turn, and says whether undici sent its request. */
export async function isPooled(...scripts) {
  const before = pooled.length;
  const { error } = await agentOn(viaOpenAI(await standIn(...scripts))).send();
  if (error) throw error;
  return pooled.length > before;
}

/** Keeps this process busy until it has moved to the pool. */
export async function untilPooled() {
  while (!(await isPooled({ blocks: ['word '.repeat(20_000)], deltaSize: 100_000 })));
}

/** For this test, sets a property of `owner`. */
export function change(owner, name, value) {
  const [wasOwn, old] = [Object.hasOwn(owner, name), owner[name]];
  owner[name] = value;
  onTestFinished(() => {
    if (wasOwn) owner[name] = old;
    else delete owner[name];
  });
}

export const stayOnNode = () => change(http.globalAgent.options, 'family', 4);
