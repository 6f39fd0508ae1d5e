// The drawing, the lists and the details panel. Data reaches the page only as text nodes and attribute values.

const WORDING = new Map(Object.entries({
  "hyponym of": "is a", "subclass of": "is a", "subtask of": "subtask of", "evaluate for": "evaluates", compare: "compared with",
  "compare with": "compared with", conjunction: "listed with", "other scientific term": "other term",
}));

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== undefined) node.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child || child === 0) node.append(child);
  return node;
}
const h = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) => fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
/** What makes an element that is no button act as one. */
const pressable = (action) => ({ role: "button", tabindex: 0, onclick: action, onkeydown: (event) => event.key === "Enter" && action() });

const number = (n) => n.toLocaleString("en");
const counted = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;
function inWords(name) {
  const words = name.replace(/([a-z])([A-Z][a-z])/g, "$1 $2").replace(/[-_]/g, " ").toLowerCase().replace(/^sub /, "sub");
  return WORDING.get(words) ?? words;
}
const verbOf = (relation) => inWords(graph.verbs[relations.verb[relation]]);
const typeTint = (type) => `--type:${graph.colours[type]}`;
const tint = (concept) => typeTint(concepts.type[concept]);
const dot = (concept) => h("i", { class: "dot", style: tint(concept) });
const statement = (r) => `${concepts.label[relations.head[r]]} — ${verbOf(r)} — ${concepts.label[relations.tail[r]]}`;
const paperName = (paper) => String(papers().title[paper] || papers().id[paper]);

/** A list that draws `size` items at a time. */
function paged(items, size, draw, attributes = {}) {
  const list = h("div", attributes);
  const extend = (from, count) => {
    const left = items.length - from - count;
    const onclick = (event) => (event.target.remove(), extend(from + count, Math.max(size, 25)));
    fill(list, {}, [items.slice(from, from + count).map(draw), left > 0 && h("button", { class: "more link", onclick }, `${number(left)} more`)]);
  };
  extend(0, size);
  return list;
}

function conceptRow(concept, figure, remark, onclick = () => go({ concept })) {
  const attributes = { class: "row", "data-concept": concept, title: concepts.label[concept], onclick };
  return h("button", attributes, dot(concept), h("span", { class: "name" }, concepts.label[concept], remark && h("small", {}, ` ${remark}`)), h("small", {}, figure));
}

// The drawing

function drawLink(link, open) {
  const { a, b, stated, path, tip, label, extra } = link, [first] = stated;
  const width = clamp(1 + 0.7 * Math.log(relations.papers[first]), 1, 3.5);
  const turned = `translate(${tip.x} ${tip.y}) rotate(${(tip.angle * 180) / Math.PI})`;
  return svg("g", { class: extra ? "edge extra" : "edge", "data-ends": `${a.concept} ${b.concept}`, ...pressable(open) },
    svg("title", {}, stated.map((r) => `${statement(r)} (${counted(relations.papers[r], "paper")})`).join("\n")),
    svg("path", { class: "reach", d: path }),
    svg("path", { class: "stroke", d: path, "stroke-width": width, "stroke-dasharray": symmetric[relations.verb[first]] ? "4 3" : undefined }),
    !symmetric[relations.verb[first]] && svg("path", { class: "tip", d: "M0 0l-8-3.8v7.6z", transform: turned }),
    label && svg("text", { x: label.x, y: label.y, "text-anchor": label.anchor }, verbOf(first), stated.length > 1 && ` +${stated.length - 1}`));
}

function drawNode(node, isCentre) {
  const { concept, x, y, w, size, weight, lines } = node, level = concepts.abstraction[concept];
  const facts = [inWords(graph.types[concepts.type[concept]]), counted(concepts.papers[concept], "paper")];
  const attributes = { class: isCentre ? "node centre" : "node", "data-concept": concept, style: tint(concept), transform: `translate(${x} ${y})` };
  return svg("g", { ...attributes, ...pressable(() => go({ concept })) },
    svg("title", {}, `${concepts.label[concept]}\n${facts.join(", ")}`, level !== null && `, abstraction ${level.toFixed(2)}`),
    svg("rect", { x: -w / 2, y: -node.h / 2, width: w, height: node.h, rx: 0.75 * size }),
    lines.map((line, i) => svg("text", { y: (i - (lines.length - 1) / 2) * 1.15 * size, "font-size": size, "font-weight": weight }, line)));
}

function drawAxis(height) {
  const word = (text, y) => svg("text", { transform: `translate(16 ${y}) rotate(-90)` }, text);
  return svg("g", { class: "axis" }, svg("path", { d: `M23 ${height - 14}V14m-3.5 7 3.5-7 3.5 7` }),
    word("more general", 56), height > 330 && word("abstraction", height / 2), word("more specific", height - 54));
}

/** Draw the overview, or a concept's neighbourhood, and return its caption. */
function draw(canvas, concept) {
  const overview = !canvas.classList.toggle("neighbourhood", concept !== undefined);
  const { width, height } = canvas.getBoundingClientRect();
  canvas.parentElement.scrollLeft = (width - canvas.parentElement.clientWidth) / 2; // on a narrow screen
  const { nodes, links, centre, levelled, total } = overview ? overviewLayout(width, height) : neighbourhoodLayout(concept, width, height);
  const edges = links.map((link) => drawLink(link, () => go({ concept, a: link.a.concept, b: link.b.concept })));
  const boxes = nodes.map((node) => drawNode(node, node === centre));
  const point = (node) => {
    const near = links.filter((link) => link.a === node || link.b === node), ends = new Set([node, ...near.flatMap((link) => [link.a, link.b])]);
    canvas.classList.toggle("pointing", overview && Boolean(node));
    links.forEach((link, i) => edges[i].classList.toggle("near", node !== centre && near.includes(link)));
    nodes.forEach((other, i) => boxes[i].classList.toggle("near", ends.has(other)));
  };
  nodes.forEach((node, i) => fill(boxes[i], { onmouseenter: () => point(node), onmouseleave: () => point(null) }, []));
  point(null);
  canvas.replaceChildren(...(levelled && total ? [drawAxis(height)] : []), ...edges, ...boxes);
  if (!conceptCount) return "No concepts were found in these papers.";
  if (!nodes.length) return "The filters hide every concept.";
  if (overview) return `${number(nodes.length)} of ${counted(conceptCount, "concept")}, sized by papers, with their strongest relations. Click a concept or a line.`;
  if (!total) return touching.counts[concept] ? "The filters hide this concept's relations." : "No paper relates this concept to another.";
  return `${links.length} of ${counted(total, "neighbour")}. Relations read from left to right. Click a line for its sentences.`;
}

// The lists

function conceptList() {
  return [h("div", { class: "heading soft" }, h("span", {}, "Concept"), h("span", {}, "Papers")),
    paged(ranked.filter(conceptShown), 60, (concept) => conceptRow(concept, number(concepts.papers[concept])))];
}

function branch({ concept, part }, open = false) {
  const children = relatives(concept, "child"), twist = h(children.length ? "button" : "span", { class: "twist" });
  const item = h("div", {}, h("div", { class: "branch" }, twist, conceptRow(concept, children.length ? number(children.length) : "", part && "(part)")));
  const show = (expanded) => {
    twist.setAttribute("aria-expanded", expanded);
    item.children[1]?.remove();
    if (expanded) item.append(paged(children, 8, (child) => branch(child), { class: "children" }));
  };
  if (children.length) {
    fill(twist, { "aria-label": `What is under ${concepts.label[concept]}`, onclick: () => show(item.children.length === 1) }, []);
    show(open);
  }
  return item;
}

function hierarchyTree() {
  const tops = hierarchyTops().filter(conceptShown);
  if (!tops.length) return h("p", { class: "heading soft" }, hierarchy.parent.length ? "The filters hide the hierarchy." : "This graph has no hierarchy.");
  return [h("div", { class: "heading soft" }, h("span", {}, "Concept"), h("span", {}, "Kinds and parts")),
    paged(tops, 40, (concept) => branch({ concept }, concept === tops[0]))];
}

// The details panel

/** A stretch of a paper with these {concept, start, end} marked. Where marks overlap, the shorter shows. */
function marked(paper, start, end, marks, linked = false) {
  const cut = cutter(paper), inside = marks.filter((m) => m.end > m.start && m.start >= start && m.end <= end);
  const cuts = [...new Set([start, end, ...inside.flatMap((m) => [m.start, m.end])])].sort((a, b) => a - b);
  const starting = groupBy(inside, (m) => m.start);
  let open = [];
  return cuts.slice(0, -1).map((from, i) => {
    open = [...open.filter((m) => m.end > from), ...(starting.get(from) ?? [])].sort((m, n) => m.end - m.start - (n.end - n.start));
    const text = cut(from, cuts[i + 1]), concept = open[0]?.concept;
    if (!open.length) return text;
    return h("mark", { style: tint(concept), title: concepts.label[concept], ...(linked && pressable(() => go({ concept }))) }, text);
  });
}

function paperFacts(paper) {
  const year = papers().year[paper], doi = String(papers().doi[paper] ?? "").replace(/^https?:\/\/(dx\.)?doi\.org\//, "");
  const href = `https://doi.org/${doi.toWellFormed().split("/").map(encodeURIComponent).join("/")}`;
  return [year && ` · ${year}`, doi && [" · ", h("a", { href, target: "_blank", rel: "noopener noreferrer" }, doi)]];
}

function quotation(paper, ...content) {
  const name = h("span", { class: "link", ...pressable(() => go({ concept: view.concept, paper })) }, paperName(paper));
  return h("blockquote", {}, content, h("cite", {}, name, paperFacts(paper)));
}

function yearChart(chosen, style) {
  const years = groupBy(chosen.map((paper) => Number(papers().year[paper])).filter((year) => year > 1500 && year < 2200), Math.floor);
  if (years.size < 2 || graph.note) return null;
  const first = Math.min(...years.keys()), last = Math.max(...years.keys());
  const counts = range(last - first + 1).map((i) => years.get(first + i)?.length ?? 0), most = Math.max(...counts);
  const bars = counts.map((n, i) => h("i", { style: `height:${(100 * n) / most}%`, title: `${first + i}: ${counted(n, "paper")}` }));
  return [h("h2", {}, "Papers by year"), h("div", { class: "years", style }, bars), h("div", { class: "heading soft" }, h("span", {}, first), h("span", {}, last))];
}

const figures = (...pairs) => h("div", { class: "figures" }, pairs.filter(Boolean).map(([value, name]) => h("div", {}, h("b", {}, value), h("small", {}, name))));
const figure = (n, noun) => [number(n), n === 1 ? noun : `${noun}s`];

function overviewDetails() {
  const strongest = [];
  for (let r = 0; r < relations.head.length; r++) {
    if (strongest.length >= 100 && byStrength(r, strongest[99]) > 0) continue;
    if (!relationShown(r) || !conceptShown(relations.head[r]) || !conceptShown(relations.tail[r])) continue;
    strongest.push(r);
    strongest.sort(byStrength).splice(100);
  }
  const row = (r) => h("button", { class: "row", onclick: () => go({ a: relations.head[r], b: relations.tail[r] }) },
    h("span", { style: "flex:1" }, concepts.label[relations.head[r]], " ", h("small", {}, verbOf(r)), " ", concepts.label[relations.tail[r]]),
    h("small", {}, number(relations.papers[r])));
  return [h("h1", {}, "Overview"), h("p", { class: "soft" }, graph.note || "Found by a model, so check a relation against its sentences before you rely on it."),
    figures(figure(graph.paperCount, "paper"), figure(conceptCount, "concept"), figure(relations.head.length, "relation")),
    strongest.length > 0 && [h("h2", {}, "Relations in most papers"), paged(strongest, 14, row)]];
}

function conceptDetails(concept) {
  const level = concepts.abstraction[concept], aliases = aliasesOf(concept), byPaper = groupBy(mentionsOf(concept), ([paper]) => paper);
  const chips = (title, found) => found.length > 0 && [h("h2", {}, title), paged(found, 6, (relative) =>
    h("button", { class: "chip", onclick: () => go({ concept: relative.concept }) }, dot(relative.concept), concepts.label[relative.concept]), { class: "chips" })];
  const [parents, children] = ["parent", "child"].map((end) => relatives(concept, end));
  const heading = (r) => (symmetric[relations.verb[r]] || relations.head[r] === concept ? `${verbOf(r)} …` : `… ${verbOf(r)} it`);
  const relationRow = (r) => conceptRow(otherEnd(r, concept), counted(relations.papers[r], "paper"), "", () => go({ concept, a: concept, b: otherEnd(r, concept) }));
  const excerpt = ([paper, spans]) => {
    const [[, start, end]] = spans, cut = cutter(paper), from = Math.max(0, start - 70), more = cut(end + 90, end + 91);
    const before = cut(from, start), after = cut(end, end + 90);
    return quotation(paper, from ? before.replace(/^\S*/, "…") : before, marked(paper, start, end, [{ concept, start, end }]), more ? after.replace(/\S*$/, "…") : after);
  };
  return [h("span", { class: "soft" }, dot(concept), " ", inWords(graph.types[concepts.type[concept]])), h("h1", {}, concepts.label[concept]),
    aliases.length > 0 && paged(aliases, 5, (alias) => h("span", {}, alias === aliases[0] ? "Also: " : " · ", alias), { class: "soft" }),
    figures(figure(concepts.papers[concept], "paper"), figure(concepts.mentions[concept], "mention"), level !== null && [level.toFixed(2), "abstraction"]),
    chips("A kind of", parents.filter((p) => !p.part)), chips("Part of", parents.filter((p) => p.part)),
    chips("Kinds", children.filter((c) => !c.part)), chips("Parts", children.filter((c) => c.part)),
    yearChart([...byPaper.keys()], tint(concept)),
    [...groupBy(relationsOf(concept), heading)].map(([title, found]) => [h("h2", {}, title), paged(found, 4, relationRow)]),
    h("h2", {}, "In the papers"), paged([...byPaper], 5, excerpt)];
}

function edgeDetails(a, b) {
  const stated = relationsBetween(a, b).filter(relationShown);
  if (!stated.length) return h("p", { class: "soft" }, "The filters hide every relation between these two concepts.");
  const name = (concept) => h("button", { onclick: () => go({ concept }) }, concepts.label[concept]);
  return stated.map((r) => {
    const head = relations.head[r], tail = relations.tail[r];
    const sentence = ([paper, start, end, ...ends]) => {
      // A graph need not say where in the sentence the two ends stand: then every mention of either is marked.
      const marks = ends[1] ? [{ concept: head, start: ends[0], end: ends[1] }, { concept: tail, start: ends[2], end: ends[3] }]
        : mentionsIn(paper).filter((mention) => mention.concept === head || mention.concept === tail);
      return quotation(paper, marked(paper, start, end, marks));
    };
    return [h("h1", { class: "claim" }, name(head), ` ${verbOf(r)} `, name(tail)),
      h("p", { class: "soft" }, `${graph.verbs[relations.verb[r]]} · score ${relations.score[r].toFixed(2)} · ${counted(relations.papers[r], "paper")}`),
      paged(evidenceOf(r), stated.length > 1 ? 3 : 8, sentence)];
  });
}

function paperDetails(paper) {
  const text = papers().text[paper] ?? "", title = papers().title[paper], marks = mentionsIn(paper);
  const start = title && text.startsWith(`${title}\n`) ? Array.from(title).length : 0;
  return [h("h1", {}, start ? marked(paper, 0, start, marks, true) : paperName(paper)), h("p", { class: "soft" }, title && papers().id[paper], paperFacts(paper)),
    h("p", { class: "paper" }, marked(paper, start, Array.from(text).length, marks, true))];
}
