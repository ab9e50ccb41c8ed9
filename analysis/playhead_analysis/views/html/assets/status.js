// Counts the runs by verdict, and words the warnings about them.

const trials = report.runs.filter((run) => run.trial);
const withVerdict = (verdict) => trials.filter((run) => run.trial.verdict === verdict).length;
const differing = report.runs.filter((run) => run.diff?.verdict === "fail");
// A trial's misses are already reported by one of its checks.
const withMisses = report.runs.filter((run) => !run.trial && missesOf(run).length);

/** What the figures leave out. */
function warnings(runs) {
  const cut = runs.filter((run) => run.is_cut_off).length;
  const undecoded = sum(runs.map((run) => run.metrics.undecoded_exchanges));
  return [
    cut > 0 &&
      h("p.warning", `${count(cut, "recording")} did not finish. This is what was written.`),
    undecoded > 0 &&
      h(
        "p.warning",
        `Figures leave out ${count(undecoded, "exchange")} with a model API that could not be decoded.`,
      ),
  ];
}

/** Labels a run. A trial gets its scenario, and what differs from the scenario's other trials. */
function runLabel(run) {
  if (!run.trial) {
    return run.name.split("/").reverse().slice(0, 2);
  }
  const { scenario, agent, model, repeat } = run.trial;
  const apart = [varies.agent && agent, varies.model && model, varies.repeat && `#${repeat}`];
  return [scenario, apart.filter(Boolean).join(" · ")];
}

const varies = Object.fromEntries(
  ["agent", "model", "repeat"].map((it) => [
    it,
    new Set(trials.map((run) => run.trial[it])).size > 1,
  ]),
);

function runTitle(run) {
  const [name, apart] = runLabel(run);
  return [h("b", name), apart && h("span.note", apart)];
}
