import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

export { build } from 'esbuild';

/** No install script has run, so each program is where its maker's package for this platform has it. */
function program(scope, path) {
  const folder = fileURLToPath(new URL(`node_modules/${scope}`, import.meta.url));
  return readdirSync(folder)
    .map((name) => join(folder, name, path))
    .find((file) => existsSync(file));
}

export const bun = program('@oven', 'bin/bun');
export const deno = program('@deno', 'deno');
export const workerd = program('@cloudflare', 'bin/workerd');
