// State and events. A view is {concept?, a?, b?, paper?}: what is drawn, and which edge or paper the panel shows.

const $ = (id) => document.getElementById(id);
const replace = (id, ...children) => ($(id).replaceChildren(), fill($(id), {}, children));
let view = {}, tab = "concepts", drawn = null;

function go(next) {
  view = Object.fromEntries(Object.entries(next).filter(([, value]) => value !== undefined));
  try {
    history.pushState(null, "", `#${new URLSearchParams(view)}`);
  } catch {
    // A notebook's frame has no address of its own.
  }
  render();
}

function readAddress() {
  const limits = { concept: conceptCount, a: conceptCount, b: conceptCount, paper: graph.paperCount };
  const given = [...new URLSearchParams(location.hash.slice(1))].filter(([name, value]) => /^\d+$/.test(value) && value < limits[name]);
  view = Object.fromEntries(given.map(([name, value]) => [name, Number(value)]));
  render();
}

function markCurrent() {
  const ends = [`${view.a} ${view.b}`, `${view.b} ${view.a}`];
  for (const edge of $("canvas").querySelectorAll(".edge")) edge.classList.toggle("chosen", ends.includes(edge.dataset.ends));
  for (const node of $("canvas").querySelectorAll(".node")) node.classList.toggle("chosen", [view.a, view.b].includes(Number(node.dataset.concept)));
  for (const row of $("browser").querySelectorAll(".row")) row.classList.toggle("current", Number(row.dataset.concept) === view.concept);
}

function redraw() {
  $("caption").textContent = draw($("canvas"), (drawn = view.concept));
  markCurrent();
}

function render() {
  const { concept, a, b, paper } = view;
  drawn === concept ? markCurrent() : redraw();
  const inner = paper !== undefined ? paperDetails(paper) : a !== undefined && b !== undefined ? edgeDetails(a, b) : null;
  const up = inner && concept !== undefined ? { concept } : {};
  const back = (inner || concept !== undefined) && h("button", { class: "back link", onclick: () => go(up) }, "← ", concepts.label[up.concept] ?? "Overview");
  replace("details", back, inner ?? (concept === undefined ? overviewDetails() : conceptDetails(concept))).scrollTop = 0;
}

function renderBrowser() {
  for (const button of $("tabs").children) button.setAttribute("aria-selected", button.dataset.tab === tab);
  replace("browser", tab === "concepts" ? conceptList() : hierarchyTree());
  markCurrent();
}

function refilter() {
  drawn = null;
  renderBrowser();
  render();
}

function setUpFilters() {
  replace("types", graph.types.map((name, type) => {
    const onclick = (event) => {
      event.currentTarget.setAttribute("aria-pressed", (filters.types[type] = !filters.types[type]));
      refilter();
    };
    return h("button", { class: "chip", "aria-pressed": true, title: `Show or hide ${name}`, onclick }, h("i", { class: "dot", style: typeTint(type) }), inWords(name));
  }));
  fill($("verbs").lastElementChild, {}, graph.verbs.map((name, verb) => {
    const onchange = (event) => ((filters.verbs[verb] = event.target.checked), refilter());
    return h("label", { title: name }, h("input", { type: "checkbox", checked: "", onchange }), inWords(name));
  }));
  $("verbs").hidden = $("threshold").hidden = !graph.verbs.length;
  $("score").value = 0; // a reload would keep the slider where it was
  $("score").addEventListener("input", () => {
    filters.score = Number($("score").value);
    $("threshold").querySelector("output").textContent = filters.score.toFixed(2);
    refilter();
  });
}

function setUpSearch() {
  const input = $("search"), results = $("results");
  let found = [], active = 0;
  const show = (open) => ((results.hidden = !open), input.setAttribute("aria-expanded", open));
  const choose = (concept) => (show(false), (input.value = ""), input.blur(), go({ concept }));
  const highlight = (place) => {
    active = (place + found.length) % found.length;
    results.querySelectorAll(".row").forEach((row, i) => row.setAttribute("aria-selected", i === active));
    results.children[active]?.scrollIntoView({ block: "nearest" });
  };
  const update = () => {
    const asked = fold(input.value).trim() !== "";
    found = asked ? search(input.value, 30) : [];
    const rows = found.map(({ concept, name }) => {
      const row = conceptRow(concept, counted(concepts.papers[concept], "paper"), name !== concepts.label[concept] && name, () => choose(concept));
      return fill(row, { role: "option" }, []);
    });
    replace("results", rows.length ? rows : h("p", { class: "soft" }, "No concept has such a name."));
    show(asked);
    highlight(0);
  };
  input.addEventListener("input", update);
  input.addEventListener("focus", () => (setTimeout(searchable), update()));
  input.addEventListener("keydown", (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step && found.length) event.preventDefault(), highlight(active + step);
    if (event.key === "Enter" && found.length) choose(found[active].concept);
    if (event.key === "Escape") show(false);
  });
  addEventListener("keydown", (event) => {
    if (event.key === "/" && event.target !== input) event.preventDefault(), input.focus();
  });
  addEventListener("click", (event) => {
    if (!$("finder").contains(event.target)) show(false);
    if (!$("verbs").contains(event.target)) $("verbs").open = false;
  });
}

$("counts").textContent = [counted(graph.paperCount, "paper"), counted(conceptCount, "concept"), counted(relations.head.length, "relation")].join(" · ");
$("home").addEventListener("click", () => go({}));
for (const button of $("tabs").children) button.addEventListener("click", () => ((tab = button.dataset.tab), renderBrowser()));
addEventListener("popstate", readAddress);
setUpFilters();
setUpSearch();
renderBrowser();
readAddress();
new ResizeObserver(redraw).observe($("stage"));
