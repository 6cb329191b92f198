import { describe, expect, test } from 'vitest';
import { adapters, written } from '../conformance/adapters.ts';
import { move, setUp } from '../harness.ts';
import { receiptsOf, recordingChannels, ROLES } from './channels.ts';

const marked = (call) => ({ call, arguments: '[1]' });
const cut = (call) => ({ call, arguments: '{"', open: true });
const post = (to) => ({ call: 'post', input: { to } });
const THINK = { call: 'think', input: { thought: 'Hm.' } };

// What becomes of the round's words, then of the closing answer if the turn gets that far. `sent` is held unless routing is explicit.
const ROWS = [
  ['a plain answer', [], 'end_turn', ['out']],
  ['an ordinary call that ran', [move()], 'tool_use', ['out', 'out']],
  ['an ordinary call, marked', [marked('move')], 'tool_use', ['out', 'out']],
  ['an ordinary call, cut off', [cut('move')], 'max_tokens', ['out']],
  ['a skip that ran', [{ call: 'skip_reply', input: {} }], 'tool_use', ['private']],
  ['a skip, disallowed', [{ call: 'banned', input: {} }], 'tool_use', ['private', 'out']],
  ['a skip, marked', [marked('skip_reply')], 'tool_use', ['private', 'out']],
  [
    'a skip, null-marked with input on its block',
    [{ call: 'skip_reply', arguments: 'null', startInput: { wake_in_seconds: 0 } }],
    'tool_use',
    ['private'],
  ],
  ['a skip, cut off', [cut('skip_reply')], 'max_tokens', ['private']],
  ['a private think that ran', [THINK], 'tool_use', ['private', 'out']],
  ['a private think, cut off', [cut('think')], 'max_tokens', ['private']],
  ['a private think after a send', [post('general'), THINK], 'tool_use', ['private', 'sent']],
  ['a send that ran', [post('general')], 'tool_use', ['sent', 'sent']],
  ['a send to another channel', [post('dev')], 'tool_use', ['out', 'out']],
  ['a send that failed', [post('broken')], 'tool_use', ['sent', 'sent']],
  ['a send that names no channel', [{ call: 'post', input: {} }], 'tool_use', ['sent', 'sent']],
  ['a send, marked', [marked('post')], 'tool_use', ['out', 'out']],
  ['a send, whole but cut off', [post('general')], 'max_tokens', ['out']],
  ['a script that called skip', [{ call: 'script', input: { calls: 'skip_reply' } }], 'tool_use', ['private']],
  ['a script, marked', [marked('script')], 'tool_use', ['out', 'out']],
];

const PREFIX = { locus: '', explicit: '>>#general\n', hybrid: '>>> #general\n', disabled: '' };
const LABELS = { held: 'held', private: 'kept private', suppressed: 'suppressed' };

function dispositionOf(fate, routing) {
  if (routing === 'disabled') return 'suppressed';
  if (fate === 'sent') return routing === 'explicit' ? 'published' : 'held';
  return fate === 'out' ? 'published' : fate;
}

const ways = adapters.filter(({ name }) => name === 'anthropic' || name === 'XML over anthropic');
const settings = Object.keys(PREFIX).flatMap((routing) =>
  ways.flatMap((way) => [false, true].flatMap((later) => [false, true].map((late) => ({ routing, way, later, late })))),
);

describe.each(settings)(
  '$routing through $way.name, after a round: $later, late channels: $late',
  ({ routing, way, later, late }) => {
    test.each(ROWS)('%s', async (_, calls, stop, fates) => {
      // XML has no `null`. A call with no parameters is the nearest thing.
      if (way.xml && calls[0]?.arguments === 'null') calls = [{ call: 'skip_reply', input: {} }];
      const say = (words) => PREFIX[routing] + words;
      const scripts = [
        ...(later ? [{ blocks: [say('Before.'), move()] }] : []),
        { blocks: [say('Beside.'), ...calls], stop },
        { blocks: [say('After.')] },
      ];
      const channels = recordingChannels();
      const available = () => (!late || turn.getSnapshot().matches('finalizing') ? channels : undefined);
      const speech = { routing, thinkText: 'private', channels: available };
      const host = await setUp(
        scripts.map((script) => written(way, script)),
        { ...ROLES, via: way.via, speech },
      );
      const turn = host.send('Hello.', { channel: 'general' });
      const result = await turn.result;

      const spoken = [
        ...(later ? [['Before.', 'out']] : []),
        ...fates.map((fate, n) => [['Beside.', 'After.'][n], fate]),
      ];
      const wordsThatAre = (wanted) =>
        spoken.filter(([, fate]) => dispositionOf(fate, routing) === wanted).map(([words]) => words);
      const published = wordsThatAre('published');
      expect(channels.posts).toEqual(published.map((words) => `general: ${words}`));
      expect(turn.of('speech')).toMatchObject(published.map((text) => ({ text, channel: 'general' })));
      expect(turn.of('thought')).toHaveLength(spoken.length - published.length);

      const counts = Object.keys(LABELS).map((disposition) => [disposition, wordsThatAre(disposition).length]);
      expect(result.delivery).toMatchObject({ ...Object.fromEntries(counts), published: published.length, failed: 0 });
      const parts = counts
        .filter(([, count]) => count)
        .map(([disposition, count]) => `${count} plain-speech segment(s) ${LABELS[disposition]}`);
      expect(await receiptsOf(host.agent)).toEqual([
        `[delivered] ${published.length > 0 ? ['plain speech → general', ...parts].join(' · ') : `nothing — ${parts.join(' · ')}`}`,
      ]);

      const [last] = spoken.at(-1);
      const endedWithAnswer = last === 'After.' || calls.length === 0;
      expect(result.speech).toBe(endedWithAnswer && published.includes(last) ? last : '');
      expect(JSON.stringify(await host.agent.history())).toContain('Beside.');
    });
  },
);
