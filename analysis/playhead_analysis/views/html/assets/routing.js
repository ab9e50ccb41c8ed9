// Draws the view that the address names.

const byId = (id) => document.getElementById(id);
const [main, searchBox] = [byId("view"), byId("search")];
const runLinks = new Map(report.runs.map((run) => [run, runLink(run)]));
const overviewLink = h("a", { href: address() }, h("b", "Overview"));
let shown = {};

function runLink(run) {
  const verdict =
    run.trial?.verdict ?? ([differing, withMisses].some((runs) => runs.includes(run)) && "FAIL");
  const attributes = { href: runAddress(run), title: run.name };
  return h("a", attributes, verdict && verdictSign(verdict), h("span", runTitle(run)));
}

function viewOf({ view, name, tab }) {
  if (view === "search" && name) return searchView(name);
  if (view !== "run") return overviewView();
  if (runsByName.has(name)) return runView(runsByName.get(name), tab);
  const title = "This report has no such run";
  return { title, element: h("header.heading", h("h1", title), h("p.note", name)) };
}

function drawView(route) {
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
  return isNew;
}

/** Draws the view, and puts the focus and the window where the address says. */
function show() {
  const route = currentRoute();
  const isNew = drawView(route);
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
  // Before anyone has pressed a key, a focus ring is only noise.
  const ring = navigator.userActivation?.hasBeenActive ? {} : { focusVisible: false };
  focusable.focus({ preventScroll: true, ...ring });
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
