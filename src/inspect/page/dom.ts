/** The only ways that the page makes and changes elements. A string is always text, never markup. */
export type Child = Node | string | false | undefined;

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
  element.replaceChildren(...nodesOf(children));
}

function nodesOf(children: Child[]): Node[] {
  const given = children.filter((child) => child !== false && child !== undefined);
  return given.map((child) => (typeof child === 'string' ? new Text(visible(child)) : child));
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
  element.onclick = act;
  return element;
}

/** Says which element this one is among its siblings, from one `update` to the next. */
export function keyed<Keyed extends HTMLElement>(key: string | number, element: Keyed): Keyed {
  element.dataset.key = String(key);
  return element;
}

/** Like `fill`, but what is already there is changed in place, and so keeps its focus, scroll and selected text. */
export function update(element: Element, ...children: Child[]): void {
  const fresh = byKey(nodesOf(children));
  const present = byKey([...element.childNodes]);
  for (const [key, node] of present) if (!fresh.has(key)) element.removeChild(node);
  let next = element.firstChild;
  for (const [key, node] of fresh) {
    const kept = present.get(key);
    if (kept) become(kept, node);
    if (next && kept === next) next = next.nextSibling;
    else element.insertBefore(kept ?? node, next);
  }
}

/** A node with no key of its own is known by its tag and first class, and by how many such come before it. */
function byKey(nodes: Node[]): Map<string, Node> {
  const counts = new Map<string, number>();
  return new Map(
    nodes.map((node) => {
      const kind = node instanceof HTMLElement ? `${node.tagName} ${node.dataset.key ?? node.classList[0]}` : '';
      counts.set(kind, (counts.get(kind) ?? 0) + 1);
      return [`${counts.get(kind)} ${kind}`, node];
    }),
  );
}

function become(kept: Node, fresh: Node): void {
  if (kept instanceof Text && fresh instanceof Text) {
    if (!fresh.data.startsWith(kept.data)) kept.data = fresh.data;
    else if (fresh.length > kept.length) kept.appendData(fresh.data.slice(kept.length));
  } else if (kept instanceof HTMLElement && fresh instanceof HTMLElement) {
    for (const name of kept.getAttributeNames()) if (!fresh.hasAttribute(name)) kept.removeAttribute(name);
    for (const { name, value } of fresh.attributes)
      if (kept.getAttribute(name) !== value) kept.setAttribute(name, value);
    kept.onclick = fresh.onclick;
    update(kept, ...fresh.childNodes);
  }
}
