import { execSync } from 'node:child_process';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';

/** Each peer, and the package whose version is reported. Its loop is `peers/<name>.mjs`. */
const PACKAGES = {
  pi: '@earendil-works/pi-agent-core',
  'anthropic-sdk': '@anthropic-ai/sdk',
  'ai-sdk': 'ai',
  langchain: 'langchain',
  'openai-agents': '@openai/agents',
};

export const ALL_PEERS = Object.keys(PACKAGES);
export const FASTEST_PEERS = ['pi', 'anthropic-sdk'];
export const peersCanRun = Number.parseInt(process.versions.node) >= 24;

const folder = new URL('peers/', import.meta.url);
const lockfile = readFileSync(new URL('package-lock.json', folder), 'utf8');

export const peerLoop = (name) => ({ module: `./peers/${name}.mjs` });

export function versionsOf(peers) {
  const { packages } = JSON.parse(lockfile);
  return peers.map((name) => `\`${PACKAGES[name]}\` ${packages[`node_modules/${PACKAGES[name]}`].version}`).join(', ');
}

/** Installs them, unless they were last installed from this same lockfile. */
export function installPeers() {
  const installedFrom = new URL('node_modules/.installed-from', folder);
  if (existsSync(installedFrom) && readFileSync(installedFrom, 'utf8') === lockfile) return;
  console.error('Installing the peers in test/bench/peers');
  execSync('npm ci --ignore-scripts --no-audit --no-fund', { cwd: folder, stdio: ['ignore', 2, 2] });
  writeFileSync(installedFrom, lockfile);
}
