// The waterfall of a run's calls, and the chosen one in full beside it.

const KIND_NAMES = { model: "Model", tool: "Tool", request: "Other request", protocol: "Protocol" };
const UNWIRED = {
  hosted: "The provider ran this tool, so the wire does not say how long it took.",
  other: "This call did not cross the MCP wire, so it has no timing of its own.",
};

function timelineView(run) {
  const cited = new Set(problemsOf(run).flatMap((check) => check.evidence));
  const isRoutine = (step) => step.kind === "protocol" && step.error == null && !cited.has(step.seq);
  const routine = run.steps.filter(isRoutine);
  const detail = h("aside.detail.card", { "aria-label": "The chosen call", tabindex: -1 });
  const list = h("div.waterfall");
  const toggle = h("input", { type: "checkbox", onchange: () => draw() });
  toggle.checked = routine.length === run.steps.length;
  let rows, chosen;

  function draw() {
    const steps = run.steps.filter((step) => toggle.checked || !isRoutine(step));
    const scale = timeScale(steps);
    rows = new Map(steps.map((step) => [step, waterfallRow(run, step, scale, cited)]));
    list.replaceChildren(timeAxis(scale), h("div.rows", [...rows.values()]));
    const wanted = rows.has(chosen) ? chosen : steps.find((step) => step.error != null);
    if (steps.length) choose(wanted ?? steps[0]);
  }

  function choose(step) {
    rows.get(chosen)?.removeAttribute("aria-current");
    rows.get(chosen)?.setAttribute("tabindex", -1);
    chosen = step;
    rows.get(step).setAttribute("aria-current", "true");
    rows.get(step).setAttribute("tabindex", 0);
    detail.replaceChildren(stepDetail(run, step));
    detail.scrollTop = 0;
  }

  function find(anchor) {
    const step = run.stepsById.get(anchor);
    if (!step) return null;
    if (!rows.has(step)) {
      toggle.checked = true;
      draw();
    }
    choose(step);
    return rows.get(step);
  }

  draw();
  const option = routine.length > 0 && h("label", toggle, count(routine.length, "protocol call"));
  const element = h("div.timeline", card([waterfallLegend(run), option], list), detail);
  return { element, find };
}

/** From the first call's start to the last one's end. Null for a cassette with no timings. */
function timeScale(steps) {
  const timed = steps.filter((step) => step.start_ms != null);
  if (!timed.length) return null;
  const origin = timed[0].start_ms;
  const end = largest(timed.map((step) => step.start_ms + (step.duration_ms ?? 0)));
  return { origin, length: Math.max(end - origin, 1) };
}

function timeAxis(scale) {
  const tick = (share) => h("span", share ? duration(share * scale.length) : "0");
  const ticks = scale ? [0, 0.5, 1].map(tick) : h("span", "No timings were recorded");
  return h("div.row.axis", h("span.seq", "seq"), h("span", "Call"), h("span.track", ticks), h("span.took", "Took"));
}

/** The class that colours a step: its source if that is unusual, and otherwise its kind. */
const paint = (step) => (SOURCE_TONES[step.source] === "quiet" || !step.source ? step.kind : step.source);

function waterfallLegend(run) {
  const names = { ...KIND_NAMES, mock: "Mock", fault: "Fault", miss: "Miss" };
  const used = new Set(run.steps.map(paint));
  used.delete("protocol");
  const key = ([name, label]) => used.has(name) && h("span", { class: `is-${name}` }, label);
  return h("p.legend", Object.entries(names).map(key));
}

function waterfallRow(run, step, scale, cited) {
  const attributes = {
    href: runAddress(run, "timeline", step.id),
    class: `row kind-${step.kind} is-${paint(step)}`,
    tabindex: -1,
    "data-item": "follows",
  };
  const isExchange = step.id === String(step.seq);
  return h(
    "a",
    attributes,
    h("span.seq", isExchange && step.seq),
    h(
      "span.call",
      isExchange && cited.has(step.seq) && h("span.cited", { role: "img", "aria-label": "Evidence", title: "Evidence of a check that did not pass" }),
      h("b", stepName(run, step)),
      h("span.note", gist(run, step)),
      stepBadges(step),
    ),
    h("span.track", scale && bar(run, step, scale)),
    h("span.took", figure(step.duration_ms, duration)),
  );
}

function bar(run, step, { origin, length }) {
  if (step.start_ms == null) {
    const { start_ms: start, duration_ms: took = 0 } = stepAt(run, step.seq);
    return h("span.bar.untimed", { "--from": (start + took - origin) / length });
  }
  const { start_ms: start, duration_ms: took, first_byte_ms: wait = 0 } = step;
  const place = { "--from": (start - origin) / length, "--length": (took ?? 0) / length };
  // A streamed reply is paler until its first byte.
  const waiting = step.kind === "model" && took && wait < took * 0.9 ? wait / took : 0;
  return h(took == null ? "span.bar.untimed" : "span.bar", { ...place, "--waiting": waiting });
}

function stepDetail(run, step) {
  const turn = step.kind === "model" && run.turnsBySeq.get(step.seq);
  const seq = turn ? step.seq : step.model_seq;
  const told = seq != null && h("a.last", { href: runAddress(run, "conversation", seq) }, "Conversation");
  const isCited = (check) => check.evidence.includes(step.seq);
  const citation = (check) =>
    h(
      `a.citation.${VERDICTS[check.verdict].tone}`,
      { href: runAddress(run, "checks", run.checks.indexOf(check)) },
      verdictSign(check.verdict),
      h("span", h("b", check.assertion), h("span", textOf(check.message))),
    );
  const isUnwired = step.kind === "tool" && !step.is_on_wire;
  return h(
    "div",
    h("header", h("h2", stepName(run, step)), stepBadges(step), step.is_repeated && badge("repeated"), told),
    problemsOf(run).filter(isCited).map(citation),
    facts("dl.facts", turn ? turnFacts(step, turn) : callFacts(step)),
    isUnwired && h("p.note", UNWIRED[step.tool_kind] ?? UNWIRED.other),
    turn ? turnMessages(run, turn) : callBodies(step),
  );
}

const wireFacts = (step) => [
  step.source && ["Source", step.source],
  ["Took", figure(step.duration_ms, duration)],
  step.http_status >= 300 && ["Status", `HTTP ${step.http_status}`],
];

function turnFacts(step, turn) {
  const share = (tokens, name) => tokens > 0 && h("small", `${whole(tokens)} ${name}`);
  return [
    ["Model", step.title],
    ...wireFacts(step),
    ["First byte", figure(step.first_byte_ms, duration)],
    ["Input tokens", figure(turn.input_tokens), share(turn.cache_read_tokens, "cached")],
    ["Output tokens", figure(turn.output_tokens), share(turn.reasoning_tokens, "reasoning")],
    ["Cost", figure(turn.cost_usd, dollars)],
    turn.finish_reason && ["Finish reason", turn.finish_reason],
    turn.resent > 0 && ["Resent", count(turn.resent, "message")],
    turn.offered > 0 && ["Offered", count(turn.offered, "tool")],
  ];
}

const callFacts = (step) => [
  step.target ? ["Server", step.target] : ["Kind", step.tool_kind],
  ...wireFacts(step),
  step.requested_as && step.requested_as !== step.title && ["Requested as", step.requested_as],
];

function callBodies({ kind, sent, received, error }) {
  const [asked, answered] = kind === "tool" ? ["Arguments", "Result"] : ["Request", "Reply"];
  return h(
    "div.messages",
    sent != null && message(asked, code(sent)),
    received != null && message(answered, code(received)),
    error != null && message("error", passage(error, "div.code.bad")),
  );
}
