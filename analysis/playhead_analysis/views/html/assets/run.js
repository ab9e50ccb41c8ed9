// One run: what it was, and a tab for each way to look at it.

// A view gives an `element`. It may also `find` an anchor its own way, or name one it `opensAt`.
const TABS = {
  timeline: { label: "Timeline", view: timelineView, has: (run) => run.steps.length },
  conversation: { label: "Conversation", view: conversationView, has: (run) => run.turns.length },
  checks: { label: "Checks", view: checksView, has: (run) => run.trial, tally: checksTally },
  mocks: { label: "Mocks", view: mocksView, has: (run) => run.mocks.length },
  diff: { label: "Diff", view: diffView, has: (run) => run.diff, tally: diffTally },
  usage: { label: "Usage", view: usageView, has: (run) => run.steps.length },
};
const MODES = { record: "recording", replay: "replay", import: "import" };

function checksTally(run) {
  const problems = problemsOf(run);
  return (
    problems.length > 0 &&
    badge(
      problems.length,
      run.trial.verdict === "PASS" ? "quiet" : VERDICTS[run.trial.verdict].tone,
    )
  );
}

function diffTally({ diff }) {
  return diff.changes > 0 && badge(whole(diff.changes), diff.verdict === "fail" ? "bad" : "quiet");
}

function usageView(run) {
  return { element: charts([run], run.metrics) };
}

/** A run opens at what is wrong with it. */
function firstTab(run) {
  if (run.trial && run.trial.verdict !== "PASS") return "checks";
  return run.diff?.changes || run.diff?.verdict === "fail" ? "diff" : "timeline";
}

function runView(run, asked) {
  const names = Object.keys(TABS).filter((name) => TABS[name].has(run));
  const current = [asked, firstTab(run), names[0]].find((name) => names.includes(name));
  const view = current
    ? TABS[current].view(run)
    : { element: h("p.empty", "This run has no traffic.") };
  const tab = (name) =>
    h(
      "a",
      { href: runAddress(run, name), "aria-current": name === current && "page" },
      TABS[name].label,
      TABS[name].tally?.(run),
    );
  const element = h(
    "div.stack",
    runHeading(run),
    warnings([run]),
    tiles([run], run.metrics),
    h("nav.tabs", { "aria-label": "Views of this run" }, names.map(tab)),
    view.element,
  );
  return { ...view, element, title: run.name };
}

function runHeading(run) {
  const { trial } = run;
  return h(
    "header.heading",
    h(
      "div",
      h("h1", runLabel(run)[0]),
      trial && verdictBadge(trial.verdict),
      trial?.is_stale && badge("stale cassette", "warn"),
      report.baseline && !run.diff && diffBadge(run),
    ),
    h(
      "p.note",
      joined(
        trial?.agent,
        trial?.model,
        trial && varies.repeat && `repeat ${trial.repeat}`,
        MODES[run.mode],
        run.started_at,
        run.exit_code != null && `exit ${run.exit_code}`,
        ...(trial ? [] : run.tags),
        h("code", run.path),
      ),
    ),
  );
}
