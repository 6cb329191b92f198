/** What agents are in the middle of. A live viewer shows it, and no trace holds it. */
import type { QueueSnapshot } from '../../machines/queue/queue.ts';
import { stateName } from '../../machines/state-name.ts';
import { queuedIn } from '../agent/agent.ts';
import type { Agent } from '../agent/agent.ts';
import type { TurnEvent } from '../agent/events.ts';
import { clip } from '../messages/quote.ts';
import { shown } from './parts.ts';
import type { Arriving, Now, Queue } from './protocol.ts';
import { LONGEST_TEXT } from './trace.ts';

const MOST_BLOCKS = 20;
const MOST_WAITING = 20;
const LONGEST_WAITING = 200;

export class Activity {
  readonly #arriving = new Map<string, Arriving[]>();
  /** An idle agent is not kept, so that it can be collected. */
  readonly #states = new Map<Agent, string>();

  queueMoved(agent: Agent, snapshot: QueueSnapshot): void {
    if (snapshot.matches({ resting: 'idle' }) || snapshot.matches({ resting: 'closed' })) this.#states.delete(agent);
    else this.#states.set(agent, stateName(snapshot.value));
  }

  hear(turn: string, event: TurnEvent): void {
    switch (event.type) {
      case 'text':
      case 'thinking':
        return this.#add(turn, { kind: event.type, text: event.text });
      case 'tool:input':
        return this.#add(turn, { kind: event.type, call: event.callId, name: event.name, text: event.delta });
      case 'response':
      case 'retry':
      case 'end':
        return void this.#arriving.delete(turn);
      default:
    }
  }

  now(): Now {
    const queues = Array.from(this.#states, ([agent, state]): Queue => {
      const queued = queuedIn(agent);
      const waiting = queued
        .slice(0, MOST_WAITING)
        .map(({ mode, message }) => ({ steer: mode === 'steer', text: clip(shown(message.content), LONGEST_WAITING) }));
      return { agent: agent.name, state, waiting, count: queued.length };
    });
    return { arriving: Object.fromEntries(this.#arriving), queues };
  }

  #add(turn: string, delta: Arriving): void {
    let blocks = this.#arriving.get(turn);
    if (!blocks) this.#arriving.set(turn, (blocks = []));
    const last = blocks.at(-1);
    if (last?.kind === delta.kind && last.call === delta.call) {
      last.text += delta.text;
      // The end is where it moves, so that is what is kept of a long one.
      if (last.text.length > 2 * LONGEST_TEXT) last.text = `…${last.text.slice(-LONGEST_TEXT)}`;
    } else if (blocks.push(delta) > MOST_BLOCKS) blocks.shift();
  }
}
