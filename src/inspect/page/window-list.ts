import { fill, html } from './dom.ts';

export interface Listing<Item> {
  rowHeight: number;
  items(): readonly Item[];
  current(): Item | undefined;
  /** Changes whenever the item's row would. */
  key(item: Item): string;
  row(item: Item): HTMLElement;
  choose(item: Item): void;
}

const SPARE_ROWS = 4;

/** A list of any length, of which only the rows in sight are in the DOM. Returns the function that redraws it. */
export function windowList<Item>(viewport: HTMLElement, listing: Listing<Item>): () => void {
  const { rowHeight } = listing;
  const canvas = html('div', 'rows');
  fill(viewport, canvas);
  let rows = new Map<string, HTMLElement>();
  let revealed: { item?: Item; index?: number } = {};

  function rowFor(item: Item): HTMLElement {
    const row = listing.row(item);
    row.role = 'option';
    row.style.height = `${rowHeight}px`;
    // Not a click: a live row may be replaced between the press and the release.
    row.addEventListener('mousedown', () => listing.choose(item));
    return row;
  }

  function reveal(index: number): void {
    const top = index * rowHeight;
    const spare = Math.min(rowHeight, (viewport.clientHeight - rowHeight) / 2);
    const lowest = top + rowHeight + spare - viewport.clientHeight;
    viewport.scrollTop = Math.min(Math.max(viewport.scrollTop, lowest), top - spare);
  }

  function draw(): void {
    const [items, current] = [listing.items(), listing.current()];
    canvas.style.height = `${items.length * rowHeight}px`;
    // A filter can move the current row too.
    const index = current ? items.indexOf(current) : -1;
    if (index >= 0 && (current !== revealed.item || index !== revealed.index)) reveal(index);
    revealed = { item: current, index };
    const first = Math.max(0, Math.floor(viewport.scrollTop / rowHeight) - SPARE_ROWS);
    const count = Math.ceil(viewport.clientHeight / rowHeight) + 2 * SPARE_ROWS;
    const before = rows;
    rows = new Map();
    for (const item of items.slice(first, first + count)) {
      const key = listing.key(item);
      const row = before.get(key) ?? rowFor(item);
      row.ariaSelected = String(item === current);
      rows.set(key, row);
    }
    canvas.style.paddingTop = `${first * rowHeight}px`;
    if ([...rows.keys()].join() !== [...before.keys()].join()) fill(canvas, ...rows.values());
  }

  viewport.addEventListener('scroll', draw);
  new ResizeObserver(draw).observe(viewport);
  return draw;
}
