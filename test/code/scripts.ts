import { tool } from 'turnwright';
import { codeExecution } from 'turnwright/code';
import { latch, setUp } from '../harness.ts';

export const FOREVER = { timeMs: 3_600_000 };

export const script = (code, more = {}) => ({ call: 'code_execution', input: { code }, ...more });

/** A script's thread is loaded from the build, so these tests need one. */
export async function withCode(scripts, { limits = {}, tools = {}, ...options } = {}) {
  const host = await setUp(scripts, {
    tools: { code_execution: codeExecution({ ...FOREVER, ...limits }), ...tools },
    ...options,
  });
  return Object.assign(host, { run: (code) => host.agent.callTool('code_execution', { code }) });
}

/** A tool that tells when it has started, and finishes when it is let. */
export function held() {
  const [started, finish] = [latch(), latch()];
  const wait = tool({ description: 'Wait.', run: (_, { signal }) => (started.open(signal), finish.opened) });
  return { wait, started: started.opened, finish: finish.open };
}
