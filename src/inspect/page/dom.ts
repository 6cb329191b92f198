/** The only ways that the page makes elements. A string is always text, never markup. */
type Child = Node | string | false | undefined;

export function html<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  className: string,
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const element = document.createElement(tag);
  if (className) element.className = className;
  fill(element, ...children);
  return element;
}

export function svg(tag: string, attributes: Record<string, string | number>, ...children: Child[]): SVGElement {
  const element = document.createElementNS('http://www.w3.org/2000/svg', tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  fill(element, ...children);
  return element;
}

export function fill(element: Element, ...children: Child[]): void {
  const given = children.filter((child) => child !== false && child !== undefined);
  element.replaceChildren(...given.map((child) => (typeof child === 'string' ? visible(child) : child)));
}

/** Control characters can't be seen, and those for direction would reorder the words around them, ours too. */
function visible(text: string): string {
  const escape = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return text.replace(/(?![\t\n\r])[\p{Cc}\p{Bidi_Control}]/gu, escape);
}

export function byId<Found extends Element = HTMLElement>(id: string): Found {
  const element = document.querySelector<Found>(`#${id}`);
  if (!element) throw new Error(`The page has no #${id}`);
  return element;
}

export function button(className: string, label: string, act: () => void): HTMLButtonElement {
  const element = html('button', className, label);
  element.addEventListener('click', act);
  return element;
}

/** Returns a function that redraws an element only when `key` changes, so that selected text survives new records. */
export function redrawer(element: Element): (key: string, draw: () => Child[]) => boolean {
  let drawn: string | undefined;
  return (key, draw) => {
    if (key === drawn) return false;
    drawn = key;
    fill(element, ...draw());
    return true;
  };
}
