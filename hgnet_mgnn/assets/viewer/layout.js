// What to draw and where. Each layout returns {nodes, links}; a node is a box with a centre, and no two boxes overlap.

const ruler = document.createElement("canvas").getContext("2d");
const typeface = getComputedStyle(document.body).fontFamily;

/** A concept's label in at most `rows` lines no wider than `room`, with the size of the box around it. */
function box(concept, size, room, rows = 1, weight = 400) {
  ruler.font = `${weight} ${size}px ${typeface}`;
  const wide = (text) => ruler.measureText(text).width, lines = [];
  for (const word of concepts.label[concept].slice(0, 160).split(/\s+/)) {
    const last = lines.length - 1;
    if (last >= 0 && (lines.length === rows || wide(`${lines[last]} ${word}`) <= room)) lines[last] += ` ${word}`;
    else lines.push(word);
  }
  if (size > 12.5 && lines.some((line) => wide(line) > room)) return box(concept, size - 1, room, rows, weight);
  lines.forEach((line, i) => {
    const letters = Array.from(line);
    while (letters.length > 1 && wide(lines[i]) > room) lines[i] = `${(letters.pop(), letters.join("").trimEnd())}…`;
  });
  return { concept, lines, size, weight, w: Math.max(...lines.map(wide)) + 1.3 * size, h: (1.15 * lines.length + 0.7) * size };
}

/** The largest concepts, and for each that would stand alone its strongest neighbour. */
function overviewConcepts(count) {
  const largest = [];
  for (const concept of ranked) if (conceptShown(concept) && largest.push(concept) === count) break;
  const chosen = new Set(), likely = new Set(largest.slice(0, 0.7 * count));
  for (const concept of largest) {
    if (chosen.size >= count) break;
    chosen.add(concept);
    const neighbours = relationsOf(concept).map((relation) => otherEnd(relation, concept));
    const alone = !neighbours.some((other) => likely.has(other) || chosen.has(other));
    // Only in a small graph, where a neighbour is about as large as the concepts that it displaces.
    if (alone && concepts.papers[largest.at(-1)] < 3) for (const other of neighbours.slice(0, 2)) chosen.add(other);
  }
  return [...chosen].slice(0, count).sort(bySize);
}

/** One link for each related pair. A few a concept are drawn; the others are `extra`, and appear on hover. */
function overviewLinks(nodes) {
  const nodeOf = new Map(nodes.map((node) => [node.concept, node])), links = [];
  for (const a of nodes) {
    const inside = relationsOf(a.concept).filter((r) => nodeOf.get(otherEnd(r, a.concept))?.index > a.index);
    for (const [other, stated] of groupBy(inside, (r) => otherEnd(r, a.concept))) {
      const support = stated.reduce((sum, r) => sum + relations.papers[r] * relations.score[r], 0);
      const strength = support / (concepts.papers[a.concept] * concepts.papers[other]) ** 0.25;
      links.push({ a, b: nodeOf.get(other), stated, strength });
    }
  }
  const degree = nodes.map(() => 0), group = range(nodes.length);
  const root = (i) => (group[i] === i ? i : root(group[i]));
  for (const link of links.sort((p, q) => q.strength - p.strength)) {
    const [i, j] = [link.a.index, link.b.index], busiest = Math.max(degree[i], degree[j]);
    link.extra = busiest >= (root(i) === root(j) ? 2 : 8);
    if (!link.extra) degree[i]++, degree[j]++, (group[root(i)] = root(j));
  }
  return links;
}

/** Positions whose distances follow path lengths (stress, by stochastic gradient descent), the same every time. */
function placeByPaths(nodes, links) {
  const n = nodes.length, far = range(n).map((i) => range(n).map((j) => (i === j ? 0 : Infinity)));
  for (const { a, b, extra } of links) far[a.index][b.index] = far[b.index][a.index] = extra ? 2.5 : 1;
  for (let k = 0; k < n; k++) for (let i = 0; i < n; i++) for (let j = 0; j < n; j++) far[i][j] = Math.min(far[i][j], far[i][k] + far[k][j]);
  let seed = 1;
  const random = () => (seed = (seed * 48271) % 2147483647) / 2147483647;
  const pairs = nodes.flatMap((a, i) => nodes.slice(0, i).map((b, j) => [a, b, Math.min(far[i][j], 5), random()]));
  pairs.sort((p, q) => p[3] - q[3]);
  for (const node of nodes) (node.x = random()), (node.y = random());
  for (let step = 25; step > 0.02; step *= 0.88) {
    for (const [a, b, wanted] of pairs) {
      const dx = a.x - b.x, dy = a.y - b.y, distance = Math.sqrt(dx * dx + dy * dy) || 1e-6;
      const pull = (Math.min(step / wanted ** 2, 1) * (distance - wanted)) / (2 * distance);
      (a.x -= pull * dx), (a.y -= pull * dy), (b.x += pull * dx), (b.y += pull * dy);
    }
  }
}

/** Whether the line from a to b passes through a third box, where it would seem to end. */
function crosses(a, b, o) {
  if (o.concept === a.concept || o.concept === b.concept) return false;
  const dx = b.x - a.x, dy = b.y - a.y, ox = o.x - (a.x + b.x) / 2, oy = o.y - (a.y + b.y) / 2, w = o.w / 2 + 4, h = o.h / 2 + 4;
  return Math.abs(ox) < w + Math.abs(dx) / 2 && Math.abs(oy) < h + Math.abs(dy) / 2 && Math.abs(dx * oy - dy * ox) < w * Math.abs(dy) + h * Math.abs(dx);
}

/** Spread the nodes over the stage, then move each along a spiral to the nearest place that is free of boxes and lines. */
function settle(nodes, links, width, height) {
  for (const [axis, length, margin] of [["x", width, 60], ["y", height, 26]]) {
    const order = nodes.toSorted((a, b) => a[axis] - b[axis]), low = order[0][axis], span = order.at(-1)[axis] - low;
    order.forEach((node, rank) => {
      const share = span ? 0.5 * ((node[axis] - low) / span) + 0.5 * (rank / (order.length - 1)) : 0.5;
      node[axis] = length / 2 + (share - 0.5) * (length - 2 * margin) * Math.min(1, Math.sqrt(nodes.length / 16));
    });
  }
  const placed = [], lines = [], drawn = links.filter((link) => !link.extra);
  const linked = (node) => drawn.some(({ a, b }) => a === node || b === node);
  for (const node of nodes.toSorted((a, b) => linked(b) - linked(a))) {
    const own = drawn.filter(({ a, b }) => (a === node && placed.includes(b)) || (b === node && placed.includes(a)));
    const clear = (o) => Math.abs(o.x - node.x) > (o.w + node.w) / 2 + 22 || Math.abs(o.y - node.y) > (o.h + node.h) / 2 + 18;
    const home = { x: node.x, y: node.y };
    let best;
    for (let turn = 0; turn < 2500 && !(best?.cost < turn); turn++) {
      const radius = 9 * Math.sqrt(turn);
      node.x = clamp(home.x + 1.4 * radius * Math.cos(2.4 * turn), node.w / 2 + 12, width - node.w / 2 - 12);
      node.y = clamp(home.y + radius * Math.sin(2.4 * turn), node.h / 2 + 12, height - node.h / 2 - 8);
      if (!placed.every(clear)) continue;
      const hidden = own.filter(({ a, b }) => placed.some((o) => crosses(a, b, o))).length + lines.filter(({ a, b }) => crosses(a, b, node)).length;
      const cost = turn + 600 * hidden;
      if (!best || cost < best.cost) best = { x: node.x, y: node.y, cost };
    }
    if (best) placed.push(Object.assign(node, best)), lines.push(...own);
  }
  for (const link of drawn) link.extra = placed.some((o) => crosses(link.a, link.b, o));
  return placed;
}

/** The point at which a line from `from` meets the box of `to`. */
function border(from, to) {
  const dx = from.x - to.x, dy = from.y - to.y;
  const share = Math.min((to.w / 2 + 1) / Math.abs(dx), (to.h / 2 + 1) / Math.abs(dy));
  return { x: to.x + dx * share, y: to.y + dy * share, angle: Math.atan2(-dy, -dx) };
}

function overviewLayout(width, height) {
  const chosen = overviewConcepts(Math.round(clamp((width * height) / 13000, 8, 70)));
  if (!chosen.length) return { nodes: [], links: [] };
  const most = concepts.papers[chosen[0]], least = concepts.papers[chosen.at(-1)];
  const all = chosen.map((concept, index) => {
    const share = Math.log(concepts.papers[concept] / least) / Math.max(Math.log(most / least), 2);
    const size = Math.round(12 + 8 * share);
    return { ...box(concept, size, 10 * size, 3, share > 0.45 ? 600 : 400), index };
  });
  const related = overviewLinks(all);
  placeByPaths(all, related);
  const nodes = settle(all, related, width, height);
  const links = related.filter(({ a, b }) => nodes.includes(a) && nodes.includes(b));
  for (const link of links) {
    const [head, tail] = relations.head[link.stated[0]] === link.a.concept ? [link.a, link.b] : [link.b, link.a];
    const start = border(tail, head), tip = border(head, tail);
    Object.assign(link, { path: `M${start.x} ${start.y}L${tip.x} ${tip.y}`, tip });
  }
  return { nodes, links };
}

/** Give each node a height that falls with its abstraction, with room for each side's boxes. Returns the total. */
function stack(nodes) {
  const level = (node) => concepts.abstraction[node.concept] ?? 0, floor = new Map();
  let y = 0, previous;
  for (const node of nodes.sort((a, b) => level(b) - level(a))) {
    const step = previous && level(previous) > level(node) ? 4 : 0;
    node.y = y = Math.max(y + step, (floor.get(node.side) ?? 0) + node.h / 2);
    floor.set(node.side, y + node.h / 2 + 7);
    previous = node;
  }
  return Math.max(...floor.values());
}

/** The concept in the middle, what points to it on the left, what it points to on the right: it reads as a sentence. */
function neighbourhoodLayout(concept, width, height) {
  const levelled = concepts.abstraction[concept] !== null, left = levelled ? 34 : 10, span = width - left - 10;
  const room = Math.min(0.23 * span, 230);
  const centre = { ...box(concept, 16, clamp(0.15 * span, 80, 170), 4, 600), side: 0, x: left + span / 2 };
  const neighbours = [...groupBy(relationsOf(concept), (relation) => otherEnd(relation, concept))]
    .filter(([other]) => other !== concept)
    .sort(([a, [p]], [b, [q]]) => relations.papers[q] - relations.papers[p] || concepts.papers[b] - concepts.papers[a] || byStrength(p, q));
  const nodes = [centre];
  for (const [other, stated] of neighbours.slice(0, 40)) {
    const balance = nodes.reduce((sum, node) => sum + node.side, 0), outward = relations.head[stated[0]] === concept;
    const side = (symmetric[relations.verb[stated[0]]] ? balance <= 0 : outward) ? 1 : -1;
    const node = { ...box(other, 12.5, room - 16, 2), side, stated };
    if (stack([...nodes, node]) <= height - 24) nodes.push(node);
  }
  const used = stack(nodes), stretch = Math.min((height - 24) / used, 1.7);
  for (const node of nodes) node.y = height / 2 + (node.y - used / 2) * stretch;
  if (!levelled) {
    for (const side of groupBy(nodes, (node) => node.side).values()) {
      const shift = height / 2 - (side[0].y + side.at(-1).y) / 2;
      for (const node of side) node.y += shift;
    }
  }
  const links = nodes.filter((node) => node.side).map((node) => {
    const { side, y, stated } = node, inner = centre.x + side * (span / 2 - room), port = centre.x + (side * centre.w) / 2;
    node.x = inner + (side * node.w) / 2;
    const bend = inner - side * Math.min(84, 0.55 * Math.abs(inner - port)), middle = (bend + port) / 2;
    return {
      a: centre, b: node, stated,
      path: `M${inner} ${y}H${bend}C${middle} ${y} ${middle} ${centre.y} ${port} ${centre.y}`,
      tip: { x: side > 0 ? inner : inner + 9, y, angle: 0 },
      label: { x: inner - side * 11, y: y - 5, anchor: side > 0 ? "end" : "start" },
    };
  });
  return { nodes, links, centre, levelled, total: neighbours.length };
}
