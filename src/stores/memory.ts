import { Conversation } from './memory/conversation.ts';
import { namesIn, positionOf } from './memory/names.ts';
import { sharingInMemory } from './memory/sharing.ts';
import type { Sharing } from './memory/sharing.ts';
import { parsePage } from './range.ts';
import type { Line, Mailbox, SharedStore } from './shared.ts';
import { SupersededError } from './store.ts';

/** Keeps conversations for as long as the store is referenced. Several agents may share one. */
export function memoryStore(): SharedStore {
  const store = new MemoryStore();
  // A host wraps a store by spreading it, which would pass over getters.
  return Object.assign({ line: store.line, mailbox: store.mailbox }, store);
}

/** Each agent that is given no store has one of these, so what only sharing needs is made on first use. */
export class MemoryStore implements SharedStore {
  readonly #conversations = new Map<string, Conversation>();
  readonly #sortedNames: string[] = [];
  /** The greatest owner of any conversation that was deleted. */
  #lastDeletedOwner = 0;
  #sharing: Sharing | undefined;

  get line(): Line {
    return this.#share().line;
  }

  get mailbox(): Mailbox {
    return this.#share().mailbox;
  }

  readonly claim: SharedStore['claim'] = async (name) => {
    let conversation = this.#conversations.get(name);
    if (conversation) conversation.owner++;
    else conversation = this.#create(name);
    conversation.serial = 0;
    return { owner: conversation.owner, ...conversation.standing() };
  };

  readonly write: SharedStore['write'] = async (name, write) => {
    const conversation = this.#conversations.get(name);
    if (conversation?.owner !== write.owner) throw new SupersededError(name);
    if (write.serial <= conversation.serial) return;
    conversation.serial = write.serial;
    conversation.apply(write);
  };

  readonly history: SharedStore['history'] = async (name, { from = 0, limit = Infinity } = {}) =>
    this.#read(name).history.slice(from, from + limit);
  readonly times: SharedStore['times'] = async (name, { from = 0, limit = Infinity } = {}) =>
    this.#read(name).times.slice(from, from + limit);
  readonly peek: SharedStore['peek'] = async (name) => this.#read(name).standing();
  readonly attachment: SharedStore['attachment'] = async (name, key) => this.#read(name).attachments?.get(key);
  readonly audit: SharedStore['audit'] = async (name) => [...this.#read(name).audit];

  readonly conversations: SharedStore['conversations'] = async (page) =>
    namesIn(this.#sortedNames, parsePage(page)).map((conversation) => {
      const { history, journal, updatedAt } = this.#read(conversation);
      return { conversation, length: history.length, unfinished: journal.size > 0, updatedAt };
    });

  readonly delete: SharedStore['delete'] = async (name) => {
    this.#lastDeletedOwner = Math.max(this.#lastDeletedOwner, this.#read(name).owner);
    if (this.#conversations.delete(name)) this.#sortedNames.splice(positionOf(this.#sortedNames, name), 1);
    this.#sharing?.forget(name);
  };

  readonly close: SharedStore['close'] = async () => this.#sharing?.close();

  #read(name: string): Conversation {
    return this.#conversations.get(name) ?? new Conversation(0);
  }

  #create(name: string): Conversation {
    const conversation = new Conversation(this.#lastDeletedOwner + 1);
    this.#conversations.set(name, conversation);
    this.#sortedNames.splice(positionOf(this.#sortedNames, name), 0, name);
    return conversation;
  }

  #share(): Sharing {
    return (this.#sharing ??= sharingInMemory((name, journal) => {
      const conversation = this.#conversations.get(name) ?? this.#create(name);
      conversation.apply({ clear: journal.map(({ scope }) => scope), journal });
    }));
  }
}
