import { joined } from '../join.ts';
import { followOf, Listeners } from '../listeners.ts';
import type { Line, Mailbox } from '../shared.ts';
import type { JournalRecord } from '../store.ts';
import { Mail } from './mail.ts';

/** What lets several agents share a memory store: its lines and its mailbox. */
export interface Sharing {
  line: Line;
  mailbox: Mailbox;
  /** Removes a conversation's line and mail. */
  forget(conversation: string): void;
  close(): void;
}

/** `note` journals the messages of an agent that has to wait. */
export function sharingInMemory(note: (conversation: string, journal: readonly JournalRecord[]) => void): Sharing {
  const lines = new Map<string, string[]>();
  const mail = new Mail();
  const watchers = new Listeners();
  const followers = new Listeners();
  const placesOf = (name: string): string[] => [...(lines.get(name) ?? [])];

  function setLine(name: string, places: string[]): void {
    if (places.length > 0) lines.set(name, places);
    else lines.delete(name);
    watchers.wake(name);
  }

  return {
    line: {
      async join(name, place, { ifBusy, journal = [] } = {}) {
        const before = placesOf(name);
        const after = joined(before, place, ifBusy);
        if (journal.length > 0 && after.places.indexOf(place) > 0) note(name, journal);
        if (after.displaced || after.places.length > before.length) setLine(name, [...after.places]);
        return after;
      },
      async leave(name, place) {
        const places = placesOf(name);
        if (places.includes(place)) setLine(name, places.toSpliced(places.indexOf(place), 1));
      },
      places: async (name) => placesOf(name),
      watch: (name, onChange) => watchers.add(name, onChange),
    },
    mailbox: {
      async post(items) {
        mail.add(items);
        new Set(items.map(({ box }) => box)).forEach((box) => followers.wake(box));
      },
      read: async (box) => mail.after(box, 0).items.map(({ body }) => body),
      discard: async (box) => mail.remove(() => true, [box]),
      end: async (box) => mail.end(box),
      follow: followOf(followers, async (box, after) => mail.after(box, after)),
    },
    forget(name) {
      mail.remove(({ conversation }) => conversation === name);
      setLine(name, []);
    },
    close() {
      lines.clear();
      watchers.clear();
      followers.clear();
    },
  };
}
