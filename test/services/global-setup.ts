import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { workflowsPath } from '../../dist/src/temporal/index.js';
import { startServers } from './servers.mjs';
import { bundleWorkflowCode, DefaultLogger } from './temporal-worker/index.js';

export default async function setup(project) {
  // Bundled once, since every test starts workers of its own.
  const { code } = await bundleWorkflowCode({ workflowsPath, logger: new DefaultLogger('WARN') });
  const { databaseUrl, pooledUrl, temporalAddress, stop } = await startServers();
  const folder = mkdtempSync(join(tmpdir(), 'turnwright-bundle-'));
  const codePath = join(folder, 'workflow.js');
  writeFileSync(codePath, code);
  project.provide('databaseUrl', databaseUrl);
  project.provide('pooledUrl', pooledUrl);
  project.provide('temporalAddress', temporalAddress);
  project.provide('codePath', codePath);
  return () => stop().finally(() => rmSync(folder, { recursive: true }));
}
