// All the runs at once: their verdicts, and where to look first.

function overviewView() {
  const element = h(
    "div.stack",
    h("header.heading", h("h1", headline()), h("p.note", joined(...statusCounts()))),
    verdictBar(),
    warnings(report.runs),
    tiles(report.runs, report.metrics),
    attention(),
    report.matrix && matrixCards(report.matrix),
    charts(report.runs, report.metrics),
    card("Runs", runsTable()),
    report.tools.length > 0 && card("Tools", toolsTable()),
  );
  return { element, title: "Overview" };
}

function headline() {
  const worst = Object.keys(VERDICTS).find(withVerdict);
  const all = count(trials.length, "run");
  if (worst === "PASS") return trials.length > 1 ? `All ${all} passed` : "The run passed";
  if (worst) return `${whole(withVerdict(worst))} of ${all} ${VERDICTS[worst].tally}`;
  const runs = count(report.runs.length, "run");
  if (withMisses.length) return `${whole(withMisses.length)} of ${runs} had a miss`;
  if (!differing.length) return runs;
  const verb = differing.length === 1 ? "differs" : "differ";
  return `${whole(differing.length)} of ${runs} ${verb} from the baseline`;
}

function statusCounts() {
  const unjudged = report.runs.length - trials.length;
  const paired = report.runs.filter((run) => run.diff);
  const same = paired.filter((run) => !run.diff.changes).length;
  return [
    h("code", report.paths.join(" ")),
    trials.length > 0 && unjudged > 0 && `${count(unjudged, "run")} without a verdict`,
    report.baseline && ["compared with ", h("code", report.baseline)],
    report.baseline && `${whole(same)} of ${whole(paired.length)} unchanged`,
  ];
}

function verdictBar() {
  const present = Object.keys(VERDICTS).filter(withVerdict).reverse();
  const segment = (verdict) =>
    h(`span.${VERDICTS[verdict].tone}`, { "--share": withVerdict(verdict) });
  const key = (verdict) =>
    h("li", verdictSign(verdict), h("b", whole(withVerdict(verdict))), VERDICTS[verdict].tally);
  return (
    present.length > 0 &&
    h("div.verdicts", h("div", present.map(segment)), h("ul", present.map(key)))
  );
}

function attention() {
  const row = (verdict, href, title, what, why) => ({ verdict, href, title, what, why });
  const failed = trials.flatMap((run) =>
    problemsOf(run)
      .filter((check) => check.required)
      .map((check) => {
        const href = runAddress(run, "checks", run.checks.indexOf(check));
        return row(check.verdict, href, runTitle(run), check.assertion, oneLine(check.message));
      }),
  );
  const changed = differing.map((run) => {
    const [step] = run.diff.steps;
    const why = step ? `First at ${step.title}` : "A total is over its limit";
    return row("FAIL", runAddress(run, "diff"), runTitle(run), "Differs from the baseline", why);
  });
  const missed = withMisses.map((run) => {
    const misses = missesOf(run);
    const [what, why] = [count(misses.length, "miss", "misses"), oneLine(misses[0].error)];
    return row("FAIL", runAddress(run, "timeline", misses[0].id), runTitle(run), what, why);
  });
  const lost = report.missing.map((name) =>
    row("FAIL", null, h("b", name), "Only in the baseline", "There is no run of this name"),
  );
  const rows = worstFirst([...failed, ...missed, ...changed, ...lost]);
  const draw = ({ verdict, href, title, what, why }) =>
    h(
      "li",
      h(
        href ? "a" : "div",
        { href, "data-item": href && "" },
        verdictSign(verdict),
        h("span.named", title),
        h("span.named", h("span", what), h("span.note", why)),
      ),
    );
  return rows.length > 0 && card("Needs attention", firstOf(rows, 6, draw, h("ul.attention")));
}

function runsTable() {
  const metric = (label, name, cell = (metrics) => whole(metrics[name])) => ({
    label,
    isNumber: true,
    key: (run) => run.metrics[name],
    cell: (run) => cell(run.metrics, name),
  });
  const cost = dollarsLike(report.runs.map((run) => run.metrics.cost_usd));
  const link = (run) =>
    h(
      "a.named",
      { href: runAddress(run), title: run.name, "data-item": "" },
      run.trial && verdictSign(run.trial.verdict),
      runTitle(run),
    );
  const columns = [
    { label: "Run", key: (run) => run.name, cell: link },
    report.baseline && {
      label: "Baseline",
      key: (run) => -(run.diff?.changes ?? 0),
      cell: diffBadge,
    },
    metric("Model calls", "model_calls"),
    metric("Tool calls", "tool_calls"),
    metric("Input", "input_tokens", modelTotal),
    metric("Output", "output_tokens", modelTotal),
    metric("Cost", "cost_usd", (metrics, name) => modelTotal(metrics, name, cost)),
    metric("Run time", "duration_ms", (metrics) => figure(metrics.duration_ms, duration)),
  ];
  return table("Runs", columns, report.runs);
}

function toolsTable() {
  const metric = (label, name, format) => ({
    label,
    isNumber: true,
    key: (tool) => tool[name],
    cell: (tool) => (tool.calls || name === "calls" ? figure(tool[name], format) : notApplicable()),
  });
  const name = ({ tool, server }) =>
    h("a.named", { href: address("search", tool) }, h("b", tool), h("span.note", server));
  const columns = [
    { label: "Tool", key: (tool) => tool.tool, cell: name },
    metric("Calls", "calls"),
    metric("Errors", "errors"),
    metric("Repeated", "repeated_calls"),
    metric("Success", "success_rate", percent),
    metric("Median time", "latency_p50_ms", duration),
    metric("p95 time", "latency_p95_ms", duration),
  ];
  return table("Tools", columns, report.tools);
}
