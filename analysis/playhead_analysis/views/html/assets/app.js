// Answers the keys and the controls, and starts the page.

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
let beforeSearch = address();

/** Moves the focus through a view's items. In a timeline the chosen call follows it. */
function moveBy(step) {
  const items = [...main.querySelectorAll("[data-item]")];
  const here =
    main.querySelector("[data-item][aria-current]") ??
    document.activeElement.closest("[data-item]");
  const next = items[here ? items.indexOf(here) + step : 0];
  if (!next) return;
  if (next.dataset.item === "follows") {
    // In place of this entry, so that going back leaves the timeline.
    history.replaceState(null, "", next.hash);
    return show();
  }
  next.focus({ preventScroll: true });
  (next.closest("[data-anchor]") ?? next).scrollIntoView({ block: "nearest" });
}

function moveToRun(step) {
  const run = report.runs[report.runs.indexOf(shown.run) + step];
  const { tab } = currentRoute();
  if (run) location.hash = shown.run && tab ? runAddress(run, tab) : runAddress(run);
}

function setTheme(isDark) {
  document.documentElement.dataset.theme = isDark ? "dark" : "light";
  byId("theme").setAttribute("aria-pressed", isDark);
}

const KEYS = {
  "/": () => searchBox.select(),
  "?": () => byId("keys").showModal(),
  j: () => moveBy(1),
  k: () => moveBy(-1),
  "]": () => moveToRun(1),
  "[": () => moveToRun(-1),
  o: () => (location.hash = address()),
  t: () => setTheme(document.documentElement.dataset.theme !== "dark"),
};

function actionFor({ key, target }) {
  if (target === searchBox) {
    const toFirstMatch = () => main.querySelector(".hits a")?.focus();
    return { Enter: toFirstMatch, ArrowDown: toFirstMatch, Escape: leaveSearch }[key];
  }
  if (/^[1-9]$/.test(key)) return () => main.querySelector(`.tabs a:nth-child(${key})`)?.click();
  if (!target.matches("[data-item]")) return KEYS[key];
  return { ArrowDown: KEYS.j, ArrowUp: KEYS.k, Enter: enterAction(target) }[key] ?? KEYS[key];
}

/** What Enter does to an item. Null for an ordinary link, which the browser follows. */
function enterAction(item) {
  if (item.matches("a[aria-current]")) return () => main.querySelector(".detail").focus();
  return item.matches("a") ? null : () => item.querySelector("a")?.click();
}

function onKey(event) {
  // AltGr, with which some keyboards type brackets, counts as Control and Alt.
  const isChord = event.metaKey || ((event.ctrlKey || event.altKey) && !/^[[\]]$/.test(event.key));
  const action = !isChord && !event.isComposing && !byId("keys").open && actionFor(event);
  if (!action) return;
  event.preventDefault();
  action();
}

/** A search is one entry in the history, however many letters it takes. */
function onSearch() {
  const words = searchBox.value.trim().toWellFormed();
  const isSearching = currentRoute().view === "search";
  if (!isSearching && !words) return;
  if (!isSearching) beforeSearch = location.hash || address();
  const next = words ? address("search", words) : beforeSearch;
  history[isSearching ? "replaceState" : "pushState"](null, "", next);
  drawView(currentRoute());
}

function leaveSearch() {
  searchBox.value = "";
  onSearch();
  show();
}

fill(byId("runs"), [
  overviewLink,
  h("h2", count(report.runs.length, "run")),
  [...runLinks.values()],
]);
byId("skip").addEventListener("click", () => main.focus());
byId("theme").addEventListener("click", KEYS.t);
byId("help").addEventListener("click", KEYS["?"]);
searchBox.addEventListener("input", onSearch);
prefersDark.addEventListener("change", () => setTheme(prefersDark.matches));
addEventListener("keydown", onKey);
addEventListener("hashchange", show);
// A view is drawn afresh on the way back, so the browser cannot restore its position.
history.scrollRestoration = "manual";
addEventListener("click", () => history.replaceState({ scrollY }, ""), { capture: true });
setTheme(prefersDark.matches);
if (report.runs.length === 1 && !location.hash)
  history.replaceState(null, "", runAddress(report.runs[0]));
show();
