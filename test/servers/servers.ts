// Starts llama.cpp and Ollama, on loopback only. Both programs must be on the PATH.
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, openSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { anthropic } from 'turnwright/anthropic';
import { openai } from 'turnwright/openai';
import { freePort } from '../services/servers.mjs';

const MODEL = 'local';
const here = (path) => fileURLToPath(new URL(path, import.meta.url));

/** Each gives a model on a server that was started here. `options` are the provider's. */
export const DIALECTS = {
  Messages: ({ url }, options?) => anthropic({ model: MODEL, baseURL: url, apiKey: 'none', ...options }),
  'Chat Completions': ({ url }, options?) => openai({ model: MODEL, baseURL: `${url}/v1`, api: 'chat', ...options }),
  Responses: ({ url }, options?) => openai({ model: MODEL, baseURL: `${url}/v1`, api: 'responses', ...options }),
};

/** `weights` is a GGUF file's bytes or path. Resolves to `{ url, stop }`. */
export function startLlamaCpp(weights, { context = 16_384, threads = 1, args = [] } = {}) {
  return start(weights, async ({ serve, port, model }) => {
    const fixed = `--host 127.0.0.1 --port ${port} --ctx-size ${context} --parallel 1 --threads ${threads}
      --offline --no-webui --jinja --chat-template-file`;
    const all = [...fixed.split(/\s+/), here('chat-template.jinja'), '--model', model, ...args];
    await serve('llama-server', all, '/health');
  });
}

/** The same, and `weights` may be a folder of safetensors. It also gives `gguf`, the path of the file that it serves. */
export function startOllama(weights, { context = 16_384, threads = 1, args = [] } = {}) {
  return start(weights, async ({ serve, port, model, folder, env }) => {
    Object.assign(env, { OLLAMA_HOST: `127.0.0.1:${port}`, OLLAMA_NO_CLOUD: '1' });
    const ollama = (...command) => promisify(execFile)('ollama', command, { cwd: folder, env });
    const modelfile = readFileSync(here('../../docs/examples/chatml.Modelfile'), 'utf8');
    const parameters = `PARAMETER num_ctx ${context}\nPARAMETER num_thread ${threads}\n`;
    writeFileSync(join(folder, 'Modelfile'), modelfile.replace('FROM ./model', `FROM ${model}`) + parameters);
    await serve('ollama', ['serve'], '/api/version');
    await ollama('create', MODEL, ...args);
    return { gguf: /^FROM (.+)$/m.exec((await ollama('show', MODEL, '--modelfile')).stdout)[1] };
  });
}

export const SERVERS = { 'llama.cpp': startLlamaCpp, Ollama: startOllama };

/** Gives `setUp` a port, the model's path, and a folder that is the server's home. */
async function start(weights, setUp) {
  const port = await freePort();
  const url = `http://127.0.0.1:${port}`;
  const folder = mkdtempSync(join(tmpdir(), 'turnwright-server-'));
  const env = { PATH: process.env.PATH, HOME: folder };
  const model = typeof weights === 'string' ? weights : join(folder, 'model.gguf');
  if (model !== weights) writeFileSync(model, weights);
  let end = (): Promise<unknown> => Promise.resolve();
  const stop = () => end().finally(() => rmSync(folder, { recursive: true }));

  async function serve(command, args, probe) {
    const log = openSync(join(folder, 'log'), 'w');
    const child = spawn(command, args, { cwd: folder, env, stdio: ['ignore', log, log] });
    await once(child, 'spawn').catch((cause) => {
      throw new Error(`${command} is not on the PATH. docs/reference/architecture.md says how to install it.`, {
        cause,
      });
    });
    const exited = once(child, 'exit');
    const report = (code, signal) =>
      console.error(
        `${command} exited (${code ?? signal}):\n${readFileSync(join(folder, 'log'), 'utf8').slice(-4000)}`,
      );
    child.once('exit', report);
    end = () => (child.off('exit', report).kill(), exited);
    for (let tries = 0; tries < 1200 && (child.exitCode ?? child.signalCode) === null; tries++) {
      if ((await fetch(url + probe).catch(() => undefined))?.ok) return;
      await setTimeout(100);
    }
    throw new Error(`${command} did not start:\n${readFileSync(join(folder, 'log'), 'utf8')}`);
  }

  try {
    return { url, stop, ...(await setUp({ serve, port, model, folder, env })) };
  } catch (error) {
    await stop();
    throw error;
  }
}
