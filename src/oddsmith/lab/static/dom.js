// A minimal virtual DOM. render() patches nodes in place, so focus and pointer capture survive a
// redraw. Strings become text nodes: no markup is ever parsed.

const SVG_NAMESPACE = "http://www.w3.org/2000/svg";
const DOM_PROPERTIES = new Set(["value", "checked", "selected"]);
const appliedAttributes = new WeakMap();

/** Create a virtual node. An `onLayout(element)` attribute renders the children once it has a size. */
export function h(tag, attributes = {}, ...children) {
  return { tag, attributes, children: children.flat(Infinity) };
}

export function render(parent, virtualNodes) {
  const layoutCallbacks = [];
  patchChildren(parent, virtualNodes.flat(Infinity), layoutCallbacks);
  for (const callback of layoutCallbacks) callback();
}

function patchChildren(parent, virtualNodes, layoutCallbacks) {
  virtualNodes.forEach((virtualNode, index) => {
    const existing = parent.childNodes[index];
    const tag = virtualNode?.tag;
    const node = tag ? reuseElement(existing, tag, parent) : reuseText(existing, virtualNode);
    if (!existing) parent.append(node);
    else if (node !== existing) existing.replaceWith(node);
    if (!tag) return;
    const { onLayout, ...attributes } = virtualNode.attributes;
    patchAttributes(node, attributes);
    if (onLayout) layoutCallbacks.push(() => onLayout(node));
    else patchChildren(node, virtualNode.children, layoutCallbacks);
  });
  while (parent.childNodes.length > virtualNodes.length) parent.lastChild.remove();
}

function reuseElement(existing, tag, parent) {
  if (existing?.localName === tag) return existing;
  return document.createElementNS(tag === "svg" ? SVG_NAMESPACE : parent.namespaceURI, tag);
}

/** An omitted child becomes an empty text node, so that its siblings keep their indices. */
function reuseText(existing, value) {
  const text = isOmitted(value) ? "" : String(value);
  return existing instanceof Text && existing.data === text ? existing : new Text(text);
}

function patchAttributes(node, attributes) {
  const previous = appliedAttributes.get(node) ?? {};
  for (const name in { ...previous, ...attributes }) {
    const value = attributes[name];
    const isUnchanged = value === previous[name];
    if (isUnchanged && node.matches("[type=number]:focus")) continue; // keep partly typed text
    if (name.startsWith("on") || DOM_PROPERTIES.has(name)) node[name] = value;
    else if (isUnchanged) continue;
    else if (isOmitted(value)) node.removeAttribute(name);
    else node.setAttribute(name, value);
  }
  appliedAttributes.set(node, attributes);
}

const isOmitted = (value) => value === false || value === null || value === undefined;
