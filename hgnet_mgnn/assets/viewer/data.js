"use strict";
// The graph's columns, and every question that the views ask of them. A concept, relation or paper is its index.

function once(make) {
  let value;
  return () => (value ??= make());
}
const range = (n) => Array.from({ length: n }, (_, i) => i);
const clamp = (x, low, high) => Math.max(low, Math.min(high, x));

function block(name) {
  const element = document.getElementById(`${name}-data`);
  element.remove();
  return JSON.parse(element.textContent);
}

const graph = block("index");
const { concepts, relations, hierarchy } = graph;
const conceptCount = concepts.label.length;
const papers = once(() => block("papers"));
const places = once(() => {
  const data = block("places");
  return { ...data, mentionStarts: runningTotal(data.mentionCounts), evidenceStarts: runningTotal(data.evidenceCounts) };
});

function runningTotal(counts) {
  const starts = new Int32Array(counts.length + 1);
  for (let i = 0; i < counts.length; i++) starts[i + 1] = starts[i] + counts[i];
  return starts;
}

/** A function from a concept to the edges that have it in one of these columns. */
function edgeIndex(...columns) {
  const counts = new Int32Array(conceptCount);
  for (const column of columns) for (const concept of column) counts[concept]++;
  const starts = runningTotal(counts), next = starts.slice(), edges = new Int32Array(starts[conceptCount]);
  for (const column of columns) column.forEach((concept, edge) => (edges[next[concept]++] = edge));
  return { counts, of: (concept) => Array.from(edges.subarray(starts[concept], starts[concept + 1])) };
}
const touching = edgeIndex(relations.head, relations.tail);
const below = edgeIndex(hierarchy.parent), above = edgeIndex(hierarchy.child);

const bySize = (a, b) => concepts.papers[b] - concepts.papers[a] || touching.counts[b] - touching.counts[a] || a - b;
const ranked = range(conceptCount).sort(bySize);
const otherEnd = (relation, concept) => relations.head[relation] + relations.tail[relation] - concept;
const byStrength = (a, b) => relations.papers[b] - relations.papers[a] || relations.score[b] - relations.score[a] || a - b;
const symmetric = graph.verbs.map((verb) => (graph.schema.symmetric ?? []).includes(verb));
const aliasesOf = (concept) => concepts.aliases[concept].split("\n").filter(Boolean);

const filters = { types: graph.types.map(() => true), verbs: graph.verbs.map(() => true), score: 0 };
const conceptShown = (concept) => filters.types[concepts.type[concept]];
const relationShown = (relation) => filters.verbs[relations.verb[relation]] && relations.score[relation] >= filters.score;

/** A concept's relations that pass the filters, strongest first. */
function relationsOf(concept) {
  return touching.of(concept).filter((r) => relationShown(r) && conceptShown(otherEnd(r, concept))).sort(byStrength);
}

function relationsBetween(a, b) {
  if (touching.counts[a] > touching.counts[b]) [a, b] = [b, a];
  return touching.of(a).filter((r) => otherEnd(r, a) === b).sort(byStrength);
}

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    groups.has(key) ? groups.get(key).push(item) : groups.set(key, [item]);
  }
  return groups;
}

/** The parents or children of a concept that pass the filters, largest first, each as {concept, part}. */
function relatives(concept, end) {
  const edges = (end === "child" ? below : above).of(concept).filter((edge) => {
    const stated = relationsBetween(concept, hierarchy[end][edge]);
    return conceptShown(hierarchy[end][edge]) && (!stated.length || stated.some(relationShown));
  });
  return [...groupBy(edges, (edge) => hierarchy[end][edge])]
    .map(([relative, kinds]) => ({ concept: relative, part: kinds.every((edge) => hierarchy.part[edge]) }))
    .sort((a, b) => a.part - b.part || bySize(a.concept, b.concept));
}

/** Where the hierarchy browser starts: the roots, and any concept that is in more papers than all its parents. */
const hierarchyTops = once(() => {
  const weight = (concept) => below.counts[concept] * Math.sqrt(concepts.papers[concept]);
  const isTop = (concept) => above.of(concept).every((e) => concepts.papers[hierarchy.parent[e]] < concepts.papers[concept]);
  return ranked.filter((concept) => below.counts[concept] && isTop(concept)).sort((a, b) => weight(b) - weight(a));
});

function records(values, starts, index, width) {
  return range(starts[index + 1] - starts[index]).map((i) => {
    const at = (starts[index] + i) * width;
    return values.slice(at, at + width);
  });
}
/** Each as [paper, start, end]. */
const mentionsOf = (concept) => records(places().mentions, places().mentionStarts, concept, 3);
/** Each as [paper, start, end, head start, head end, tail start, tail end]. */
const evidenceOf = (relation) => records(places().evidence, places().evidenceStarts, relation, 7);

function mentionsIn(paper) {
  const { mentions, mentionStarts } = places(), found = [];
  for (let concept = 0; concept < conceptCount; concept++) {
    for (let at = 3 * mentionStarts[concept]; at < 3 * mentionStarts[concept + 1]; at += 3) {
      if (mentions[at] === paper) found.push({ concept, start: mentions[at + 1], end: mentions[at + 2] });
    }
  }
  return found;
}

/** A function that cuts a paper's text at offsets in code points, which JavaScript's own are not. */
function cutter(paper) {
  const text = papers().text[paper];
  if (!/[\ud800-\udbff]/.test(text)) return (start, end) => text.slice(start, end);
  const points = Array.from(text);
  return (start, end) => points.slice(start, end).join("");
}

const fold = (text) => text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").toLowerCase().replace(/(?:[^\S\n]|[_\u2010-\u2015-])+/g, " ");
// Each concept's names as "\nlabel\nalias\n". Folding them all as one string is several times faster.
const searchable = once(() => {
  const names = ranked.map((c) => `\n${concepts.label[c]}\n${concepts.aliases[c]}\n`.replaceAll("\0", ""));
  return names.length ? fold(names.join("\0")).split("\0") : [];
});

/** Concepts with a name that holds every word of the query: whole names first, then word starts, then the rest. */
function search(query, limit) {
  const text = fold(query).trim(), words = text.split(" "), tiers = [[], [], []];
  const holdsAll = (name) => words.every((word) => name.includes(word));
  const [whole, first, later] = [`\n${text}\n`, `\n${text}`, ` ${text}`];
  searchable().forEach((names, place) => {
    if (!holdsAll(names)) return;
    const tier = names.includes(whole) ? 0 : names.includes(first) || names.includes(later) ? 1 : 2;
    if (tiers[tier].length < limit && names.split("\n").some(holdsAll)) tiers[tier].push(ranked[place]);
  });
  return tiers.flat().slice(0, limit).map((concept) => {
    const names = [concepts.label[concept], ...aliasesOf(concept)];
    return { concept, name: names.find((name) => fold(name) === text) ?? names.find((name) => holdsAll(fold(name))) };
  });
}
