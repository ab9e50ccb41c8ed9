// Pieces that several views share.

// Worst first. Each has a sign as well as a colour.
const VERDICTS = {
  FAIL: { tone: "bad", label: "Fail", tally: "failed", sign: "M5 5l6 6M11 5l-6 6" },
  INFRA_ERROR: { tone: "odd", label: "Infra error", tally: "could not run", sign: "M8 4v5M8 12v0" },
  INCONCLUSIVE: { tone: "warn", label: "Inconclusive", tally: "inconclusive", sign: "M4.5 8h7" },
  PASS: { tone: "good", label: "Pass", tally: "passed", sign: "M4.5 8.5l2.5 2.5 4.5-5.5" },
};
const SOURCE_TONES = { miss: "bad", fault: "warn", mock: "odd", cassette: "quiet", live: "quiet" };

// Past either, a text is cut until it is asked for.
const SHOWN_CHARACTERS = 1200;
const SHOWN_LINES = 14;
const JSON_KEY = /(?<=[{,]\s*)"(?:[^"\\\n]|\\.){0,200}"(?=:)/g;

const badge = (label, tone = "quiet") => h(`span.badge.${tone}`, label);
const sourceBadge = (source) => source && badge(source, SOURCE_TONES[source]);
const severity = (verdict) => (verdict ? Object.keys(VERDICTS).indexOf(verdict) : 4);
const joined = (...parts) => h("span.joined", parts.filter(Boolean).map((it) => h("span", it)));

function verdictSign(verdict) {
  const { tone, label, sign } = VERDICTS[verdict];
  const attributes = { class: `sign ${tone}`, viewBox: "0 0 16 16", role: "img" };
  return svg(
    "svg",
    { ...attributes, "aria-label": label },
    svg("circle", { cx: 8, cy: 8, r: 8 }),
    svg("path", { d: sign }),
  );
}

const verdictBadge = (verdict) => badge(VERDICTS[verdict].label, VERDICTS[verdict].tone);

function diffBadge({ diff }) {
  if (!diff) return badge("not in baseline", "warn");
  if (diff.verdict === "inconclusive") return badge("limit unchecked", "warn");
  if (diff.changes) return badge(count(diff.changes, "change"), diff.verdict === "fail" ? "bad" : "quiet");
  return diff.verdict === "fail" ? badge("over a limit", "bad") : h("span.unknown", "same");
}

function card(title, ...content) {
  return h("section.card", h("header", typeof title === "string" ? h("h2", title) : title), content);
}

/** Each row is a label and a value. A row that is null or false is dropped. */
function facts(selector, rows) {
  const pair = ([label, ...value]) => h("div", h("dt", label), h("dd", value));
  return h(selector, rows.filter(Boolean).map(pair));
}

function tiles(metrics) {
  const isSpentKnown = metrics.spent_usd != null && !(metrics.spent_usd && metrics.unpriced_calls);
  const spent = isSpentKnown && metrics.cost_usd > metrics.spent_usd;
  const errors = metrics.tool_errors > 0 && h("small", `${whole(metrics.tool_errors)} failed`);
  return facts("dl.tiles", [
    ["Model calls", whole(metrics.model_calls)],
    ["Tool calls", whole(metrics.tool_calls), errors],
    ["Input tokens", modelTotal(metrics, "input_tokens")],
    ["Output tokens", modelTotal(metrics, "output_tokens")],
    ["Cost", modelTotal(metrics, "cost_usd"), spent && h("small", `${dollars(metrics.spent_usd)} spent`)],
    ["Run time", figure(metrics.duration_ms, duration)],
  ]);
}

/** A column has a `label` and a `cell`, and may have a `key` to sort by and be `isNumber`. */
function table(label, columns, rows) {
  const shown = columns.filter(Boolean);
  const align = (column) => ({ class: column.isNumber && "number" });
  const draw = (row) => h("tr", shown.map((it) => h("td", align(it), it.cell(row))));
  const drawn = new Map(rows.map((row) => [row, draw(row)]));
  const body = h("tbody", [...drawn.values()]);

  function sortBy(column, heading) {
    const now = heading.getAttribute("aria-sort");
    const isRising = now ? now === "descending" : !column.isNumber;
    for (const other of heading.parentNode.children) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", isRising ? "ascending" : "descending");
    const order = (one, other) => {
      const [a, b] = [column.key(one), column.key(other)];
      if (a == null || b == null) return (a == null) - (b == null);
      return ((a > b) - (a < b)) * (isRising ? 1 : -1);
    };
    fill(body, [rows.toSorted(order).map((row) => drawn.get(row))]);
  }

  function heading(column) {
    const onclick = (event) => sortBy(column, event.currentTarget.parentNode);
    const canSort = column.key && rows.length > 1;
    const content = canSort ? h("button", { type: "button", onclick }, column.label) : column.label;
    return h("th", { scope: "col", ...align(column) }, content);
  }

  const head = h("thead", h("tr", shown.map(heading)));
  return h("div.scrolls", h("table", { "aria-label": label }, head, body));
}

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

/** A model call goes by its turn, and anything else by its title. */
function stepName(run, step) {
  return step.kind === "model" ? `Turn ${run.turnsBySeq.get(step.seq).number}` : step.title;
}

/** What a step was for, on one line. */
function gist(run, step) {
  if (step.kind === "tool") return oneLine(step.sent);
  if (step.error != null) return oneLine(step.error);
  if (step.kind !== "model") return step.target;
  const { reply } = run.turnsBySeq.get(step.seq);
  if (!reply?.calls.length) return oneLine(reply?.text);
  return `calls ${reply.calls.map((call) => call.tool).join(", ")}`;
}

/** What is out of the ordinary in a step. */
function stepBadges(step) {
  const isOdd = SOURCE_TONES[step.source] !== "quiet";
  const hasFailed = step.error != null;
  const unfinished = step.kind === "tool" ? "unanswered" : "incomplete";
  return [
    isOdd && sourceBadge(step.source),
    hasFailed && !["miss", "fault"].includes(step.source) && badge("error", "bad"),
    !hasFailed && step.is_incomplete && badge(unfinished),
  ];
}

function stepLink(run, step, ...content) {
  const href = runAddress(run, "timeline", step.id);
  return h("a.chip", { href }, h("span.seq", step.seq), content.length ? content : stepName(run, step));
}
