// Recorded text, as text.

// Past either, a text is cut until it is asked for.
const SHOWN_CHARACTERS = 1200;
const SHOWN_LINES = 14;
const JSON_KEY = /(?<=[{,]\s*)"(?:[^"\\\n]|\\.){0,200}"(?=:)/g;

const patternOf = (words) => new RegExp(words.replace(/[.*+?^${}()|[\]\\]/g, "\\$&"), "giu");

/** The text, with each match of a pattern in an element. */
function marked(text, pattern, selector = "mark") {
  const pieces = [];
  let at = 0;
  for (const found of text.matchAll(pattern)) {
    pieces.push(text.slice(at, found.index), h(selector, found[0]));
    at = found.index + found[0].length;
  }
  return [...pieces, text.slice(at)];
}

/** Recorded text: cut if it is long, unless it holds the words that were searched for. */
function passage(number, selector = "div.prose") {
  const text = textOf(number);
  if (!text) return h(selector, h("span.unknown", "empty"));
  const { words } = currentRoute();
  if (words && patternOf(words).test(text)) return h(selector, marked(text, patternOf(words)));
  const draw = (part) => (/^[{[]/.test(text) ? marked(part, JSON_KEY, "span.key") : part);
  const start = text.slice(0, SHOWN_CHARACTERS).split("\n").slice(0, SHOWN_LINES).join("\n");
  if (text.length - start.length < 120) return h(selector, draw(text));
  const body = h("span", draw(start), "…");
  const onclick = ({ currentTarget: button }) => {
    const isOpen = button.getAttribute("aria-expanded") !== "true";
    button.setAttribute("aria-expanded", isOpen);
    button.textContent = isOpen ? "Show less" : label;
    body.replaceChildren(h("span", isOpen ? draw(text) : [draw(start), "…"]));
  };
  const label = `Show all ${whole(text.length)} characters`;
  const attributes = { type: "button", "aria-expanded": "false", onclick };
  return h(selector, body, h("button.plain", attributes, label));
}

const code = (number) => passage(number, "div.code");
const oneLine = (number) => textOf(number).slice(0, 400).replace(/\s+/g, " ");
