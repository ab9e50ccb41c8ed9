// Draws the view that the address names, and answers the keys.

const byId = (id) => document.getElementById(id);
const [main, searchBox] = [byId("view"), byId("search")];
const runLinks = new Map(report.runs.map((run) => [run, runLink(run)]));
const overviewLink = h("a", { href: address() }, h("b", "Overview"));
const prefersDark = matchMedia("(prefers-color-scheme: dark)");
let shown = {};

function runLink(run) {
  const verdict = run.trial?.verdict ?? (run.diff?.verdict === "fail" && "FAIL");
  const attributes = { href: runAddress(run), title: run.name, tabindex: -1 };
  return h("a", attributes, verdict && verdictSign(verdict), h("span", runTitle(run)));
}

function viewOf({ view, name, tab }) {
  if (view === "search" && name) return searchView(name);
  if (view !== "run") return overviewView();
  if (runsByName.has(name)) return runView(runsByName.get(name), tab);
  const title = "This report has no such run";
  return { title, element: h("header.heading", h("h1", title), h("p.note", name)) };
}

function show() {
  const route = currentRoute();
  // Within a timeline only the chosen call changes.
  const key = JSON.stringify([route.view, route.name, route.tab, route.words]);
  const isNew = key !== shown.key;
  if (isNew) {
    shown = { key, run: route.view === "run" && runsByName.get(route.name), ...viewOf(route) };
    main.replaceChildren(shown.element);
    document.title = `${shown.title} · Playhead`;
    markInNavigation(runLinks.get(shown.run) ?? (!route.view && overviewLink));
    scrollTo(0, 0);
  }
  const isTyping = route.view === "search" && document.activeElement === searchBox;
  if (isTyping) return;
  searchBox.value = route.view === "search" ? (route.name ?? "") : "";
  const target = findAnchor(route.anchor ?? shown.opensAt);
  if (target) reveal(target, isNew);
  else main.focus({ preventScroll: true });
  if (isNew && history.state) scrollTo(0, history.state.scrollY);
}

function findAnchor(anchor) {
  if (shown.find) return shown.find(anchor);
  const all = [...main.querySelectorAll("[data-anchor]")];
  for (const each of all) each.classList.toggle("target", each.dataset.anchor === anchor);
  return main.querySelector(".target");
}

function reveal(target, isFromElsewhere) {
  const focusable = target.matches("a, [tabindex]") ? target : target.querySelector("[data-item]");
  focusable.focus({ preventScroll: true });
  const isHidden = (element) => element.getBoundingClientRect().top > innerHeight * 0.7;
  const block = shown.find ? "center" : "start";
  target.scrollIntoView({ block: isFromElsewhere && isHidden(target) ? block : "nearest" });
  const match = (shown.find ? main.querySelector(".detail") : target).querySelector("mark");
  match?.scrollIntoView({ block: "nearest" });
}

function markInNavigation(current) {
  for (const link of [overviewLink, ...runLinks.values()]) {
    if (link === current) link.setAttribute("aria-current", "page");
    else link.removeAttribute("aria-current");
  }
  if (current) current.scrollIntoView({ block: "nearest" });
}

/** Moves the focus through a view's items. In a timeline the chosen call follows it. */
function moveBy(step) {
  const items = [...main.querySelectorAll("[data-item]")];
  const here = main.querySelector("[data-item][aria-current]") ?? document.activeElement.closest("[data-item]");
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
    const enter = () => main.querySelector("[data-item]")?.focus();
    return { Enter: enter, ArrowDown: enter, Escape: leaveSearch }[key];
  }
  if (/^[1-9]$/.test(key)) return () => main.querySelector(`.tabs a:nth-child(${key})`)?.click();
  if (!target.matches("[data-item]")) return KEYS[key];
  const inside = target.dataset.item === "follows" ? ".detail" : `[data-anchor="${target.dataset.anchor}"] a`;
  const enter = target.matches("a:not([aria-current])") ? null : () => open(main.querySelector(inside));
  return { ArrowDown: KEYS.j, ArrowUp: KEYS.k, Enter: enter }[key] ?? KEYS[key];
}

const open = (element) => (element?.matches("a") ? element.click() : element?.focus());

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
  if (!words) return leaveSearch();
  const isSearching = currentRoute().view === "search";
  if (!isSearching) shown.hash = location.hash;
  const origin = shown.hash;
  history[isSearching ? "replaceState" : "pushState"](null, "", address("search", words));
  show();
  shown.hash = origin;
}

function leaveSearch() {
  searchBox.value = "";
  if (currentRoute().view === "search") location.replace(shown.hash || address());
  else main.focus();
}

byId("subject").textContent = report.paths.join(" ");
fill(byId("runs"), [overviewLink, h("h2", count(report.runs.length, "run")), [...runLinks.values()]]);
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
show();
