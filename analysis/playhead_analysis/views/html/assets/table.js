// A table that sorts by any column.

/** A column has a `label` and a `cell`, and may have a `key` to sort by and be `isNumber`. */
function table(label, columns, rows) {
  const shown = columns.filter(Boolean);
  const align = (column) => ({ class: column.isNumber && "number" });
  const draw = (row) =>
    h(
      "tr",
      shown.map((it) => h("td", align(it), it.cell(row))),
    );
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
