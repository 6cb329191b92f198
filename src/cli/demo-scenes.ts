import type { Turn } from '../agent/turn.ts';
import type { ScriptedResponse } from '../testing/stand-in/script.ts';

export interface Scene {
  /** The agent's name, and its conversation's. */
  name: string;
  title: string;
  input: string;
  responses: ScriptedResponse[];
  /** What the host does during the turn. */
  host?: (turn: Turn) => void;
}

const EAST = { call: 'move', input: { direction: 'east', steps: 3 } };

export const SCENES: Scene[] = [
  {
    name: 'ordinary',
    title: 'An ordinary tool round',
    input: 'Go east.',
    responses: [{ blocks: ['Heading east.', EAST] }, { blocks: ['I am three steps east.'] }],
  },
  {
    name: 'cut-off',
    title: 'A call cut off at the output limit: it must not run, and nor must the whole call beside it',
    input: 'Go east, then 120 steps north.',
    responses: [
      {
        blocks: ['Two moves.', EAST, { call: 'move', arguments: '{"direction":"north","steps":1' }],
        stop: 'max_tokens',
      },
    ],
  },
  {
    name: 'marked',
    title: 'Marked input: the arguments are not JSON, so the call is refused and the model tries again',
    input: 'Go east.',
    responses: [
      { blocks: [{ call: 'move', arguments: '{"direction": east, "steps": 3}' }] },
      { blocks: [EAST] },
      { blocks: ['Done, on the second try.'] },
    ],
  },
  {
    name: 'stop-at-ready',
    title: 'A stop at ready: the tool has run, nothing is stored yet, and the host stops the turn',
    input: 'Go east.',
    responses: [{ blocks: ['Heading east.', EAST] }],
    host: (turn) => turn.subscribe((snapshot) => snapshot.matches({ boundary: 'ready' }) && turn.stop()),
  },
];
