import { button, html, keyed } from './dom.ts';

/** A script can make any number of calls, and a context any number of messages. */
const PAGE = 20;

/** Makes titled lists of cards, a page at a time, and remembers the page that the reader turned to in each. */
export class Sections {
  readonly #pages = new Map<string, number>();

  /** Changes whenever a page is turned. */
  get key(): string {
    return JSON.stringify([...this.#pages]);
  }

  reset(): void {
    this.#pages.clear();
  }

  /** Until the reader turns it, the page is the one with the item at `focus`. */
  of<Item>(
    title: string,
    items: readonly Item[],
    card: (item: Item, index: number) => HTMLElement | HTMLElement[],
    focus = 0,
  ): HTMLElement | undefined {
    if (items.length === 0) return undefined;
    const last = Math.ceil(items.length / PAGE) - 1;
    const page = Math.min(last, this.#pages.get(title) ?? Math.floor(Math.max(0, focus) / PAGE));
    const [from, to] = [page * PAGE, Math.min(items.length, (page + 1) * PAGE)];
    const turnTo = (label: string, next: number): HTMLElement => {
      const exists = next >= 0 && next <= last;
      const link = button('link', label, () => exists && this.#pages.set(title, next));
      // Neither removed nor `disabled`, since both would take the focus from it.
      link.ariaDisabled = String(!exists);
      return link;
    };
    const pager =
      last > 0 &&
      html(
        'span',
        'pager',
        turnTo('Earlier', page - 1),
        `${from + 1}–${to} of ${items.length}`,
        turnTo('Later', page + 1),
      );
    const cards = items.slice(from, to).flatMap((item, index) => card(item, from + index));
    return keyed(title, html('section', '', html('h3', '', title, pager), keyed(page, html('div', '', ...cards))));
  }
}
