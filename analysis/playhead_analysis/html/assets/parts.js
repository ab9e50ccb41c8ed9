// Pieces that several views share.

// Worst first. Each has a sign as well as a colour.
const VERDICTS = {
  FAIL: { tone: "bad", label: "Fail", tally: "failed", sign: "M5 5l6 6M11 5l-6 6" },
  INFRA_ERROR: { tone: "odd", label: "Infra error", tally: "could not run", sign: "M8 4v5M8 12v0" },
  INCONCLUSIVE: { tone: "warn", label: "Inconclusive", tally: "inconclusive", sign: "M4.5 8h7" },
  PASS: { tone: "good", label: "Pass", tally: "passed", sign: "M4.5 8.5l2.5 2.5 4.5-5.5" },
};
// The sources of a reply that are worth pointing out.
const SOURCE_TONES = { miss: "bad", fault: "warn", mock: "quiet" };

const badge = (label, tone = "quiet") => h(`span.badge.${tone}`, label);
const sourceBadge = (source) => source in SOURCE_TONES && badge(source, SOURCE_TONES[source]);
const severity = (verdict) => (verdict ? Object.keys(VERDICTS).indexOf(verdict) : 4);
const joined = (...parts) =>
  h(
    "span.joined",
    parts.filter(Boolean).map((it) => h("span", it)),
  );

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
  if (diff.changes)
    return badge(count(diff.changes, "change"), diff.verdict === "fail" ? "bad" : "quiet");
  return diff.verdict === "fail" ? badge("over a limit", "bad") : h("span.unknown", "same");
}

function card(title, ...content) {
  return h(
    "section.card",
    h("header", typeof title === "string" ? h("h2", title) : title),
    content,
  );
}

/** Each row is a label and a value. A row that is null or false is dropped. */
function facts(selector, rows) {
  const pair = ([label, ...value]) => h("div", h("dt", label), h("dd", value));
  return h(selector, rows.filter(Boolean).map(pair));
}

function tiles(runs, metrics) {
  const untimed = runs.filter((run) => run.metrics.duration_ms == null).length;
  const isSpentKnown = metrics.spent_usd != null && !(metrics.spent_usd && metrics.unpriced_calls);
  const spent = isSpentKnown && metrics.cost_usd > metrics.spent_usd;
  const errors = metrics.tool_errors > 0 && h("small", `(${whole(metrics.tool_errors)} failed)`);
  return facts("dl.tiles", [
    ["Model calls", whole(metrics.model_calls)],
    ["Tool calls", whole(metrics.tool_calls), errors],
    ["Input tokens", modelTotal(metrics, "input_tokens")],
    ["Output tokens", modelTotal(metrics, "output_tokens")],
    [
      "Cost",
      modelTotal(metrics, "cost_usd", dollars),
      spent && h("small", `(${dollars(metrics.spent_usd)} spent)`),
    ],
    ["Run time", figure(metrics.duration_ms, duration, untimed, "run")],
  ]);
}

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
  const hasFailed = step.error != null;
  const unfinished = step.kind === "tool" ? "unanswered" : "incomplete";
  return [
    sourceBadge(step.source),
    hasFailed && !isInjected(step) && badge("error", "bad"),
    !hasFailed && step.is_incomplete && badge(unfinished),
  ];
}

function stepLink(run, step, ...content) {
  const href = runAddress(run, "timeline", step.id);
  return h(
    "a.chip",
    { href },
    h("span.seq", step.seq),
    content.length ? content : stepName(run, step),
  );
}
