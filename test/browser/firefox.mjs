// Playwright needs a Firefox of its own, so a stock one is driven here, over WebDriver BiDi.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { WebSocket } from 'undici';
import { onTestFinished } from 'vitest';
import { onPath } from './chromium.mjs';

/** No name can be looked up, and what Firefox would fetch by itself is turned off. */
const OFFLINE = {
  'network.dns.disabled': true,
  'network.trr.mode': 5,
  'network.captive-portal-service.enabled': false,
  'network.connectivity-service.enabled': false,
  'dom.push.connection.enabled': false,
  'app.update.auto': false,
  'app.normandy.enabled': false,
  'datareporting.policy.dataSubmissionEnabled': false,
  'browser.region.update.enabled': false,
};

/** Starts the Firefox that FIREFOX names, or else the first on PATH, and gives a tab. It lasts as long as the test. */
export async function launchFirefox() {
  const program = process.env.FIREFOX ?? onPath(['firefox-esr', 'firefox']);
  if (!program) throw new Error('There is no Firefox on PATH. Install one, or set FIREFOX to its path.');
  const profile = mkdtempSync(join(tmpdir(), 'turnwright-firefox-'));
  const prefs = Object.entries(OFFLINE).map(([name, value]) => `user_pref("${name}", ${value});\n`);
  writeFileSync(join(profile, 'user.js'), prefs.join(''));
  const child = spawn(program, ['--headless', '--no-remote', '--profile', profile, '--remote-debugging-port=0'], {
    env: { ...process.env, HOME: profile },
    stdio: ['ignore', 'ignore', 'pipe'],
  });
  const exited = once(child, 'close');
  onTestFinished(async () => {
    child.kill();
    await exited;
    rmSync(profile, { recursive: true });
  });
  const address = await new Promise((resolve, reject) => {
    let said = '';
    child.stderr.on('data', (data) =>
      /listening on (ws:\S+)\n/
        .exec((said += data))
        ?.slice(1)
        .forEach(resolve),
    );
    void exited.then(() => reject(new Error(`Firefox ended: ${said}`)));
  });

  const socket = new WebSocket(`${address}/session`);
  await once(socket, 'open');
  const [answers, logged] = [[], []];
  socket.addEventListener('message', ({ data }) => {
    const message = JSON.parse(data);
    if (message.type === 'event') logged.push(message.params.text);
    else answers[message.id](message);
  });
  async function send(method, params) {
    const answer = await new Promise((resolve) =>
      socket.send(JSON.stringify({ id: answers.push(resolve) - 1, method, params })),
    );
    if (answer.error) throw new Error(`${method}: ${answer.message}`);
    return answer.result;
  }
  await send('session.new', { capabilities: {} });
  const { context } = await send('browsingContext.create', { type: 'tab' });
  await send('browsingContext.setViewport', { context, viewport: { width: 1280, height: 800 } });
  await send('session.subscribe', { events: ['log.entryAdded'], contexts: [context] });
  return {
    /** The page's errors, and whatever else reached its console. */
    logged,
    goto: (url) => send('browsingContext.navigate', { context, url, wait: 'complete' }),
    evaluate: async (expression) =>
      (await send('script.evaluate', { expression, target: { context }, awaitPromise: true })).result.value,
    press(...keys) {
      const actions = keys.flatMap((value) => ['keyDown', 'keyUp'].map((type) => ({ type, value })));
      return send('input.performActions', { context, actions: [{ type: 'key', id: 'keys', actions }] });
    },
  };
}
