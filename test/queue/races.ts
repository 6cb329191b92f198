/**
 * Paths that turn on another owner, or on two things in one tick, which the worlds of moves.ts don't model. Each gives
 * its steps, and then how the last agent's turns ended, the messages stored, the queue's state and what the journal holds.
 */
const [ONE, TWO] = ['message 1', 'message 2'];

const table = [
  ['occupy send', ['running'], [], 'waiting_in_line', ['send']],
  ['occupy send send', ['running'], [], 'waiting_in_line', ['send', 'send']],
  ['occupy send vacate', ['running'], [ONE], 'running', ['turn']],
  ['occupy send evict', ['superseded'], [], 'resting.idle', ['send']],
  ['occupy send stop', ['stopped'], [], 'waiting_in_line', ['silent']],
  ['occupy send stop vacate', ['stopped'], [ONE], 'resting.idle', []],
  ['occupy send close', ['stopped'], [], 'resting.closed', ['silent']],
  ['occupy send displace', ['running'], [ONE], 'running', ['send', 'turn']],
  ['occupy sendAndDisplace', ['running'], [ONE], 'running', ['send', 'turn']],
  ['occupy sendAndClose', ['stopped'], [], 'resting.closed', ['silent']],
  ['occupy sendAndPark', ['parked'], [], 'resting.closed', ['send']],
  ['occupy reject', ['busy'], [], 'resting.idle', []],
  ['send crash sendAndPark', ['parked'], [ONE], 'resting.closed', ['turn', 'send']],
  ['send crash occupy resume', [], [ONE], 'resting.idle', ['turn']],
  ['send crash resumeAndClose', [], [ONE], 'resting.closed', ['turn']],
  ['send crash compactAndSend answer', ['end_turn'], [ONE, TWO], 'resting.idle', []],
  ['send stopAtItsEnd skipAndWake', ['tool_ended'], [ONE], 'resting.idle', []],
  ['send skipAndWake crash resume', [], [ONE], 'resting.sleeping', ['wake']],
  ['send skipAndWake crash resume sleep', ['running'], [ONE], 'running', ['turn']],
  ['send skipAndWake crash resumeAndSend answer', ['end_turn'], [ONE, TWO], 'resting.idle', []],
  ['send skipAndWake rivalAnswers sleep', ['tool_ended'], [ONE, 'rival'], 'resting.idle', []],
  ['send skipAndWake occupy sleep', ['tool_ended'], [ONE], 'resting.sleeping', ['wake']],
  ['send skipAndWake occupy import sleep vacate', ['tool_ended', 'running'], [ONE, 'imported'], 'running', ['turn']],
] as const;

export const races = table.map(([name, turns, inputs, doing, journal]) => ({
  name,
  world: { name: 'races', before: [] },
  steps: name.split(' ').map((step) => [step]),
  states: [],
  expects: { turns, inputs, doing, journal },
}));
