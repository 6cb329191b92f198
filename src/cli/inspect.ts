import { parseArgs } from 'node:util';
import { readTrace } from '../inspect/follow.ts';
import { viewTrace } from '../inspect/viewer.ts';
import type { Viewer, ViewerOptions } from '../inspect/viewer.ts';
import { paint, printable } from './terminal.ts';

const USAGE = `Usage: turnwright inspect <trace file> [options]

Serves a file that recordTrace() wrote in the viewer, and follows it as it grows, until Ctrl+C.

  --port <number>     The port on 127.0.0.1 (default: any that is free)
  --keep-mb <number>  How much of the trace to hold; older turns are left out (default: 32, at most 256)
  --test <turn>       Serve nothing, and print a vitest file that replays one turn. Name it by the start
                      of its id, or by its place in the file, such as 1 or last`;

export async function run(args: string[]): Promise<void> {
  const { values, positionals } = parseArgs({
    args,
    allowPositionals: true,
    options: {
      help: { type: 'boolean', short: 'h' },
      port: { type: 'string' },
      'keep-mb': { type: 'string' },
      test: { type: 'string' },
    },
  });
  if (values.help) return console.log(USAGE);
  const [path] = positionals;
  if (!path || positionals.length > 1) throw new Error(`inspect takes one trace file\n\n${USAGE}`);
  if (values.test !== undefined) {
    const { testOf } = await import('../inspect/replay/index.ts');
    return void process.stdout.write(await testOf(await readTrace(path), values.test));
  }
  const log = (line: string): void => console.error(printable(line));
  announce(await viewTrace(path, { ...viewerFlags(values), logger: { warn: log, error: log } }));
}

export function viewerFlags(flags: { port?: string; 'keep-mb'?: string }): ViewerOptions {
  const whole = (name: keyof typeof flags, least: number, most: number): number | undefined => {
    const given = flags[name];
    if (given === undefined) return undefined;
    if (/^\d+$/.test(given) && Number(given) >= least && Number(given) <= most) return Number(given);
    throw new Error(`--${name} must be a whole number from ${least} to ${most}`);
  };
  return { port: whole('port', 0, 65_535), keepMb: whole('keep-mb', 1, 256) };
}

/** No browser is launched, since other users of this machine could read the token in its command line. */
export function announce({ url }: Viewer): void {
  console.log(`\nOpen the viewer at ${paint('cyan', url)}\nPress Ctrl+C to stop it.`);
}
