import { joined } from './join.ts';
import { followOf, Listeners } from './listeners.ts';
import { Conversation } from './memory/conversation.ts';
import { Mail } from './memory/mail.ts';
import { namesIn, positionOf } from './memory/names.ts';
import { parsePage } from './range.ts';
import type { SharedStore } from './shared.ts';
import { SupersededError } from './store.ts';

/** Keeps conversations for as long as the store is referenced. Several agents may share one. */
export function memoryStore(): SharedStore {
  const conversations = new Map<string, Conversation>();
  const sortedNames: string[] = [];
  const lines = new Map<string, string[]>();
  const mail = new Mail();
  const watchers = new Listeners();
  const followers = new Listeners();
  /** The greatest owner of any conversation that was deleted. */
  let lastDeletedOwner = 0;

  const read = (name: string): Conversation => conversations.get(name) ?? new Conversation(0);
  const placesOf = (name: string): string[] => [...(lines.get(name) ?? [])];

  function create(name: string): Conversation {
    const conversation = new Conversation(lastDeletedOwner + 1);
    conversations.set(name, conversation);
    sortedNames.splice(positionOf(sortedNames, name), 0, name);
    return conversation;
  }

  function setLine(name: string, places: string[]): void {
    if (places.length > 0) lines.set(name, places);
    else lines.delete(name);
    watchers.wake(name);
  }

  return {
    async claim(name) {
      let conversation = conversations.get(name);
      if (conversation) conversation.owner++;
      else conversation = create(name);
      conversation.serial = 0;
      return { owner: conversation.owner, ...conversation.standing() };
    },
    async write(name, write) {
      const conversation = conversations.get(name);
      if (conversation?.owner !== write.owner) throw new SupersededError(name);
      if (write.serial <= conversation.serial) return;
      conversation.serial = write.serial;
      conversation.apply(write);
    },
    history: async (name, { from = 0, limit = Infinity } = {}) => read(name).history.slice(from, from + limit),
    times: async (name, { from = 0, limit = Infinity } = {}) => read(name).times.slice(from, from + limit),
    peek: async (name) => read(name).standing(),
    attachment: async (name, key) => read(name).attachments.get(key),
    audit: async (name) => [...read(name).audit],
    conversations: async (page) =>
      namesIn(sortedNames, parsePage(page)).map((conversation) => {
        const { history, journal, updatedAt } = read(conversation);
        return { conversation, length: history.length, unfinished: journal.size > 0, updatedAt };
      }),
    async delete(name) {
      lastDeletedOwner = Math.max(lastDeletedOwner, read(name).owner);
      if (conversations.delete(name)) sortedNames.splice(positionOf(sortedNames, name), 1);
      mail.remove(({ conversation }) => conversation === name);
      setLine(name, []);
    },
    line: {
      async join(name, place, { ifBusy, journal = [] } = {}) {
        const before = placesOf(name);
        const after = joined(before, place, ifBusy);
        if (journal.length > 0 && after.places.indexOf(place) > 0) {
          (conversations.get(name) ?? create(name)).apply({ clear: journal.map(({ scope }) => scope), journal });
        }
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
    async close() {
      lines.clear();
      watchers.clear();
      followers.clear();
    },
  };
}
