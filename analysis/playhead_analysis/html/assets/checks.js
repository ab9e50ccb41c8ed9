// A run's checks with their evidence.

function checksView(run) {
  const worstFirst = run.checks.toSorted((a, b) => severity(a.verdict) - severity(b.verdict));
  const { stdout, stderr } = run;
  const output = [
    stdout != null && message("stdout", code(stdout)),
    stderr != null && message("stderr", code(stderr)),
  ];
  const element = h(
    "div.stack",
    h(
      "ul.card.checks",
      worstFirst.map((check) => checkRow(run, check)),
    ),
    run.mocks.map((mock) => card(mockTitle(mock), mockState(mock))),
    output.some(Boolean) &&
      card(
        "The agent’s output",
        h("div.messages", { "data-anchor": "output", tabindex: -1 }, output),
      ),
  );
  return { element };
}

function checkBadges(check) {
  const score = check.score != null && `score ${cents(check.score)}`;
  const labelled = check.labelled_by && `model-labelled by ${check.labelled_by}`;
  return [
    !check.required && badge("optional"),
    check.vacuous && badge("nothing to check"),
    (score || labelled) && badge([score, labelled].filter(Boolean).join(", ")),
  ];
}

function checkRow(run, check) {
  const hasPassed = check.verdict === "PASS";
  const steps = check.evidence.map((seq) => stepAt(run, seq)).filter(Boolean);
  const item = (step) =>
    h(
      "li",
      stepLink(
        run,
        step,
        h("b", stepName(run, step)),
        !hasPassed && [h("span.note", gist(run, step)), stepBadges(step)],
      ),
    );
  const evidence = h(hasPassed ? "ul.evidence.brief" : "ul.evidence", { "aria-label": "Evidence" });
  return h(
    "li",
    { "data-anchor": run.checks.indexOf(check), "data-item": "", tabindex: -1 },
    verdictSign(check.verdict),
    h(
      "div",
      h(
        "header",
        h("h2", check.assertion),
        checkBadges(check),
        check.kind !== check.assertion && h("span.note.last", check.kind),
      ),
      check.message != null && passage(check.message, hasPassed ? "div.prose.note" : "div.prose"),
      steps.length > 0 && firstOf(steps, 6, item, evidence),
    ),
  );
}
