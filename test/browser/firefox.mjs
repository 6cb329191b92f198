import { firefox } from 'playwright-core';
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

/** Starts the stock Firefox that FIREFOX names, or else the first on PATH, over WebDriver BiDi. */
export function launchFirefox() {
  const executablePath = process.env.FIREFOX ?? onPath(['firefox-esr', 'firefox']);
  if (!executablePath) throw new Error('There is no Firefox on PATH. Install one, or set FIREFOX to its path.');
  return firefox.launch({ channel: 'moz-firefox', executablePath, firefoxUserPrefs: OFFLINE });
}
