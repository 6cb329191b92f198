import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { chromium } from 'playwright-core';

const NAMES = ['chromium', 'chromium-browser', 'google-chrome'];

export const onPath = (names) =>
  (process.env.PATH ?? '')
    .split(delimiter)
    .flatMap((folder) => names.map((name) => join(folder, name)))
    .find((path) => existsSync(path));

/** Starts the browser that CHROMIUM names, or else the first on PATH. */
export function launch() {
  const executablePath = process.env.CHROMIUM ?? onPath(NAMES);
  if (!executablePath) throw new Error('There is no Chromium on PATH. Install one, or set CHROMIUM to its path.');
  const args = ['--disable-background-networking', '--disable-component-update', '--disable-sync', '--disable-quic'];
  return chromium.launch({ executablePath, args });
}

/** Resolves once the page has drawn whatever was due. */
export const drawn = (page) =>
  page.evaluate(() => new Promise((resolve) => requestAnimationFrame(() => requestAnimationFrame(resolve))));
