// Makes elements. A string is only ever a text node or the value of an attribute.

/** `h("a.one.two", {href}, ...children)`. Children that are null or false are dropped. */
function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  return fill(element, rest);
}

const svg = (tag, ...rest) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), rest);

function fill(element, children) {
  if (children[0]?.constructor === Object) {
    for (const [name, value] of Object.entries(children.shift())) setProperty(element, name, value);
  }
  for (const child of children.flat(Infinity)) {
    if (child != null && child !== false) element.append(child);
  }
  return element;
}

function setProperty(element, name, value) {
  if (value == null || value === false) return;
  if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
  else if (name.startsWith("--")) element.style.setProperty(name, value);
  else element.setAttribute(name, value);
}

/** A disclosure whose content is made when it is first opened. */
function folded(summary, content, isOpen = false) {
  const details = h("details", h("summary", summary));
  const open = () => fill(details, [content()]);
  if (isOpen) open().open = true;
  else details.addEventListener("toggle", open, { once: true });
  return details;
}

/** The first of many items, and a button for the rest. */
function firstOf(items, most, draw, container) {
  if (items.length <= most + 2) return fill(container, [items.map(draw)]);
  fill(container, [items.slice(0, most).map(draw)]);
  const onclick = (event) => {
    fill(container, [items.slice(most).map(draw)]);
    container.children[most].querySelector("a")?.focus();
    event.currentTarget.remove();
  };
  const label = `Show ${whole(items.length - most)} more`;
  return [container, h("button.plain.more", { type: "button", onclick }, label)];
}
