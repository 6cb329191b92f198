import { readdir, readFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { dirname, extname, join } from 'node:path';

export interface Resource {
  type: string;
  body: string | Buffer;
}

const TYPES = new Map([
  ['.html', 'text/html'],
  ['.css', 'text/css'],
  ['.js', 'text/javascript'],
  ['.json', 'application/json'],
  ['.svg', 'image/svg+xml'],
]);

/** The build writes the script and the diagram. The rest is shipped as it is written. */
const FOLDERS = ['dist/src/inspect/page', 'src/inspect/page/assets'];

/** The page's files by name. They are read once, so no request ever names a path. */
export async function pageFiles(): Promise<Map<string, Resource>> {
  const root = dirname(createRequire(import.meta.url).resolve('turnwright/package.json'));
  const files = new Map<string, Resource>();
  for (const folder of FOLDERS) {
    for (const name of await readdir(join(root, folder))) {
      const type = TYPES.get(extname(name));
      if (type) files.set(name === 'index.html' ? '' : name, { type, body: await readFile(join(root, folder, name)) });
    }
  }
  return files;
}
