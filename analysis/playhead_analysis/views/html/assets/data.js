// The report's data, and the addresses of its parts. A field that is null or false is left out.

const report = JSON.parse(document.getElementById("data").textContent);
const runsByName = new Map(report.runs.map((run) => [run.name, run]));

for (const run of report.runs) {
  run.turns.forEach((turn, index) => (turn.number = index + 1));
  run.turnsBySeq = new Map(run.turns.map((turn) => [turn.seq, turn]));
  run.stepsById = new Map(run.steps.map((step) => [step.id, step]));
  // The tools that each model call asked for, in its order, which need not be the wire's.
  run.toolsBySeq = new Map(run.turns.map((turn) => [turn.seq, []]));
  const asked = run.steps.filter((step) => step.model_seq != null);
  asked.sort((one, other) => one.position - other.position);
  for (const step of asked) run.toolsBySeq.get(step.model_seq).push(step);
  run.checks = run.trial?.checks ?? [];
}

/** Recorded text is kept once, and the rest of the data gives its number. */
const textOf = (number) => report.texts[number] ?? "";
const stepAt = (run, seq) => run.stepsById.get(String(seq));
/** Playhead made its reply up, to fail it. */
const isInjected = (step) => step.source === "miss" || step.source === "fault";
const missesOf = (run) => run.steps.filter((step) => step.source === "miss");
const problemsOf = (run) => run.checks.filter((check) => check.verdict !== "PASS");

const address = (...parts) => `#/${parts.map(encodeURIComponent).join("/")}`;
const runAddress = (run, ...parts) => address("run", run.name, ...parts);

/** Such as `#/run/NAME/TAB/ANCHOR?WORDS`, where the words are those to highlight. */
function currentRoute() {
  const [path, words = ""] = location.hash.slice(2).split("?");
  try {
    const [view, name, tab, anchor] = path.split("/").map(decodeURIComponent);
    return { view, name, tab, anchor, words: decodeURIComponent(words) };
  } catch {
    return { view: "run", name: path, words: "" };
  }
}
