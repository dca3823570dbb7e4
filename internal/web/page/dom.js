// Views describe elements with el, and render changes only what differs, so focus, selection and scrolling last.
// A string always becomes a text node: nothing here can parse HTML.

// el describes an element. An attribute named --x is a CSS variable. Children that are null or false are left out.
export function el(tag, attributes, ...children) {
  return { tag, attributes, children };
}

export function render(parent, ...children) {
  const wanted = children.flat(Infinity).filter((child) => child !== null && child !== undefined && child !== false);
  let node = parent.firstChild;
  for (const child of wanted) {
    const nodeName = child.tag?.toUpperCase() ?? "#text";
    if (node?.nodeName !== nodeName) {
      const created = child.tag ? document.createElement(child.tag) : document.createTextNode("");
      parent.insertBefore(created, node);
      node?.remove();
      node = created;
    }
    update(node, child);
    node = node.nextSibling;
  }
  while (parent.childNodes.length > wanted.length) {
    parent.lastChild.remove();
  }
}

const attributesSet = new WeakMap();

function update(node, child) {
  if (!child.tag) {
    const text = printable(child);
    if (node.data !== text) node.data = text;
    return;
  }
  const before = attributesSet.get(node) ?? {};
  for (const name of Object.keys({ ...before, ...child.attributes })) {
    if (before[name] !== child.attributes[name]) setAttribute(node, name, child.attributes[name] ?? null);
  }
  attributesSet.set(node, child.attributes);
  render(node, child.children);
}

function setAttribute(node, name, value) {
  if (name.startsWith("--")) {
    node.style.setProperty(name, value);
  } else if (value === null) {
    node.removeAttribute(name);
  } else {
    node.setAttribute(name, value);
  }
}

// printable keeps a name from turning the text around it backwards.
function printable(text) {
  return String(text).replace(/[\p{Cc}\p{Bidi_Control}]/gu, "?");
}

export function byID(id) {
  return document.getElementById(id);
}
