// What a run did to its mocks.

// Lines kept on either side of a change.
const CONTEXT_LINES = 4;

function mocksView(run) {
  const calls = (mock) =>
    table(
      `Calls to ${mock.server}`,
      [
        { label: "Call", cell: (call) => h("b", call.tool) },
        { label: "Arguments", cell: (call) => passage(call.arguments, "div.code.bare") },
        {
          label: "Error",
          cell: (call) => (call.error == null ? notApplicable() : passage(call.error)),
        },
      ],
      mock.calls,
    );
  const draw = (mock, index) =>
    h(
      "div",
      { "data-anchor": index, "data-item": "", tabindex: -1 },
      card(mockTitle(mock), mockState(mock), mock.calls.length > 0 && calls(mock)),
    );
  return { element: h("div.stack", run.mocks.map(draw)) };
}

function mockTitle({ server, blocks, calls }) {
  const state = blocks.some((block) => block.is_changed) ? "state changed" : "state unchanged";
  return [
    h("h2", server),
    badge("mock"),
    h("span.note.last", joined(count(calls.length, "call"), state)),
  ];
}

function mockState({ blocks }) {
  const lines = (text, selector = "div.lines") => h(selector, text);
  const both = (some) =>
    some.length > 0 && h("div.sides", lines(some.join("\n")), lines(some.join("\n")));

  function unchanged(block, index) {
    const all = textOf(block.after).split("\n");
    const head = index > 0 ? CONTEXT_LINES : 0;
    const tail = all.length - (index < blocks.length - 1 ? CONTEXT_LINES : 0);
    if (tail - head < CONTEXT_LINES) return both(all);
    const middle = () => both(all.slice(head, tail));
    const fold = folded(count(tail - head, "unchanged line"), middle);
    return [both(all.slice(0, head)), fold, both(all.slice(tail))];
  }

  const changed = ({ before, after }) =>
    h(
      "div.sides",
      before == null ? h("div.absent") : lines(textOf(before), "del.lines"),
      after == null ? h("div.absent") : lines(textOf(after), "ins.lines"),
    );
  return h(
    "div.state",
    h("div.sides.titles", h("div", "Before"), h("div", "After")),
    blocks.map((block, index) => (block.is_changed ? changed(block) : unchanged(block, index))),
  );
}
