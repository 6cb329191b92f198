import type { Command } from '../../machines/commands.ts';
import type { TurnInput } from '../../machines/context.ts';
import type { TurnMachineEvent } from '../../machines/events.ts';
import { turnMachine } from '../../machines/turn.ts';
import type { TurnSnapshot } from '../../machines/turn.ts';
import type { Settings } from '../agent/settings.ts';
import { Stopwatch } from '../clock.ts';
import type { ToolCall } from '../messages/blocks.ts';
import { Meter } from '../messages/meter.ts';
import { randomUUID } from '../platform/uuid.ts';
import { MemoryStore } from '../stores/memory.ts';
import type { CallResult } from '../tools/tool.ts';
import { Calls } from './calls.ts';
import type { CallScope } from './call-scope.ts';
import { Cancellation } from './cancellation.ts';
import type { Task } from './cancellation.ts';
import { Driver } from './driver.ts';
import { Round } from './round.ts';

const NOBODY_TO_ASK = { approved: false, reason: 'It needs approval, and none was given.' };

/**
 * A call that the host makes outside any turn. It is run as a round of its own, by the same machine and the same code
 * as the model's, up to the boundary. Nothing is journaled or stored.
 */
export function hostCall(
  settings: Settings,
  events: CallScope['events'],
  { call, approved, signal, data }: { call: ToolCall; approved: boolean; signal: AbortSignal; data: unknown },
): Promise<CallResult> {
  return new Promise((answer, fail) => {
    const { policy, logger, clock, savedResult } = settings;
    const response = {
      blocks: [call],
      stop: 'clean' as const,
      providerStop: '',
      openBlock: false,
      provider: '',
      model: '',
    };
    // Approving one call doesn't approve the calls that it makes.
    const round = new Round(response, approved ? [{ type: 'decided', id: call.id, decision: { approved } }] : []);
    const attempt = new Cancellation(fail);
    const scope: CallScope = {
      id: randomUUID(),
      data,
      toolbox: settings.toolbox,
      meter: new Meter(),
      outlast() {},
      queue: undefined,
      // Nothing would name a sub-agent's conversation, or ever delete it.
      settings: { ...settings, store: new MemoryStore() },
      events,
      attempt,
      savedResult,
      stopwatch: new Stopwatch(clock),
      note: async () => true,
      ask: ({ callId }) => void calls.decide(callId, NOBODY_TO_ASK),
      begin: (_work, task) => attempt.run(task),
      send: (event) => driver.send(event),
    };
    const calls = new Calls(scope, round, answer);
    const stop = (): void => {
      attempt.cancel();
      calls.giveUp();
    };

    function perform(command: Command): Task | void {
      switch (command.type) {
        case 'prepare':
          return driver.send({ type: 'prepared', contextTokens: 0 });
        case 'request': {
          const attempt = (calls.attempt = command.attempt);
          return driver.send({
            type: 'response.ended',
            attempt,
            stop: 'clean',
            calls: [calls.facts(call.id)],
            tokens: 0,
          });
        }
        case 'judge':
          return calls.judge(command);
        case 'ask':
          return calls.ask(command.id);
        case 'run':
          return calls.run(command.id);
        case 'settle':
          return calls.settle(command);
        case 'build':
          return signal.removeEventListener('abort', stop);
        default:
      }
    }
    // Host calls don't count against each other, so each keeps to the least that any limit allows.
    const input: TurnInput = { policy: { ...policy, concurrency: 1 } };
    const driver = new Driver<TurnSnapshot, TurnMachineEvent>(turnMachine, {
      input,
      logger,
      perform: (command) => attempt.do(() => perform(command)),
      onError: fail,
    });
    if (signal.aborted) return stop();
    signal.addEventListener('abort', stop);
    driver.start();
  });
}
