// Finds words in any run.

const SHOWN_HITS = 50;
const MOST_HITS = 1000;

/** Each place in a run: its label, the parts of its address, and its texts or their numbers. */
function* places(run) {
  yield ["Run", [], [run.name, ...runLabel(run), ...run.tags]];
  for (const [index, check] of run.checks.entries()) {
    yield [`Check ${check.assertion}`, ["checks", index], [check.message, check.assertion]];
  }
  if (run.trial) yield ["Output", ["checks", "output"], [run.stdout, run.stderr]];
  const inSteps = new Set(run.steps.flatMap((step) => [step.sent, step.received, step.error]));
  for (const step of run.steps) {
    const name = stepName(run, step);
    yield [name, ["timeline", step.id], [step.sent, step.received, step.error, step.title]];
    if (step.kind !== "model") continue;
    const { sent, reply } = run.turnsBySeq.get(step.seq);
    for (const { role, text, reasoning, calls, results } of reply ? [...sent, reply] : sent) {
      // A tool's arguments and result are found at its call, and not again here.
      const ofTools = [...calls.map((it) => it.arguments), ...results.map((it) => it.text)];
      const texts = [text, reasoning, ...ofTools.filter((number) => !inSteps.has(number))];
      yield [`${name}, ${role}`, ["conversation", step.seq], texts];
    }
  }
  for (const [index, { server, blocks }] of run.mocks.entries()) {
    yield [`Mock ${server}`, ["mocks", index], blocks.flatMap((it) => [it.after, it.before])];
  }
  for (const [index, { title, changes }] of (run.diff?.steps ?? []).entries()) {
    const texts = changes.flatMap((it) => [it.before, it.after, it.note, ...(it.pieces ?? [])]);
    yield [`Diff, ${title}`, ["diff", index], texts];
  }
}

function* hits(pattern) {
  const offsets = report.texts.map((text) => text.search(pattern));
  const offset = (text) => (typeof text === "string" ? text.search(pattern) : offsets[text]);
  for (const run of report.runs) {
    for (const [label, parts, texts] of places(run)) {
      const found = texts.find((text) => offset(text) >= 0);
      if (found === undefined) continue;
      const text = typeof found === "string" ? found : textOf(found);
      yield { run, label, parts, text, at: offset(found) };
    }
  }
}

function searchView(words) {
  const pattern = patternOf(words);
  const found = [...hits(pattern)];

  function draw({ run, label, parts, text, at }) {
    const start = Math.max(0, at - 50);
    const excerpt = (start ? "…" : "") + text.slice(start, at + words.length + 200);
    const href = `${runAddress(run, ...parts)}?${encodeURIComponent(words)}`;
    const where = h(
      "span.named",
      h("b", label),
      h("span.note", runLabel(run).filter(Boolean).join(" · ")),
    );
    return h(
      "li",
      h("a", { href, "data-item": "" }, where, h("span.excerpt", marked(excerpt, pattern))),
    );
  }

  const title = `${found.length ? count(found.length, "match", "matches") : "No matches"} for “${words}”`;
  const isCut = found.length > MOST_HITS;
  const element = h(
    "div.stack",
    h(
      "header.heading",
      h("h1", title),
      isCut && h("p.note", `The first ${whole(MOST_HITS)} are listed.`),
    ),
    found.length > 0 &&
      h("div.card", firstOf(found.slice(0, MOST_HITS), SHOWN_HITS, draw, h("ul.hits"))),
  );
  return { element, title };
}
