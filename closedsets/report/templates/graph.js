// The graph of the items that occur with the selection. Nodes are HTML, so that names wrap.

const MAX_GRAPH_NODES = 12;

// `cooccurrences` comes from `ReportData.countCooccurrences`. `onSelect(item)` handles a click.
function renderGraph(data, selectedItems, { selectionCount, jointCounts }, onSelect) {
  const graph = document.getElementById("graph");
  const getExcess = (item) => jointCounts[item] * data.total - selectionCount * data.itemCounts[item];
  const getLift = (item) => (jointCounts[item] * data.total) / (selectionCount * data.itemCounts[item]);
  // Without a selection every excess is 0, and the most frequent items are shown.
  const items = [...data.labels.keys()]
    .filter((item) => jointCounts[item] && (!selectedItems.length || getExcess(item) > 0))
    .sort((a, b) => getExcess(b) - getExcess(a))
    .slice(0, MAX_GRAPH_NODES);
  const maxCount = Math.max(...items.map((item) => jointCounts[item]));
  const maxLift = Math.max(1, ...items.map(getLift));

  const nodes = items.map((item) => {
    const circle = createElement("span", { className: "circle" });
    circle.style.setProperty("--diameter", `${10 + 30 * Math.sqrt(jointCounts[item] / maxCount)}px`);
    circle.style.setProperty("--color", getScaleColor(maxLift > 1 ? (getLift(item) - 1) / (maxLift - 1) : 0.4));
    const share = formatPercent(jointCounts[item] / selectionCount);
    const measures = selectedItems.length ? `${share}, lift ${formatRatio(getLift(item))}` : share;
    const caption = createElement("span", {}, createElement("bdi", {}, data.labels[item]), createElement("span", { className: "note" }, measures));
    return createButton({ className: "node", onclick: () => onSelect(item) }, circle, caption);
  });
  const title = selectedItems.length ? selectedItems.map((item) => data.labels[item]).join(" + ") : "All baskets";
  const hub = graph.querySelector(".hub");
  const hadFocus = graph.contains(document.activeElement);
  hub.replaceChildren(createElement("bdi", {}, title),
    createElement("span", { className: "note" }, selectionCount ? data.formatCount(selectionCount) : "too rare together"));
  const half = Math.ceil(nodes.length / 2);
  graph.querySelector(".left").replaceChildren(...nodes.slice(0, half));
  graph.querySelector(".right").replaceChildren(...nodes.slice(half));
  if (hadFocus) hub.focus({ preventScroll: true });
  document.getElementById("graph-empty").hidden = nodes.length > 0;
  const legend = document.getElementById("graph-legend");
  legend.hidden = maxLift === 1;
  renderLegend(legend, "Lift", 1, maxLift);
  renderGraphEdges();
}

function renderGraphEdges() {
  const graph = document.getElementById("graph");
  const origin = graph.getBoundingClientRect();
  const getCenter = (element) => {
    const box = element.getBoundingClientRect();
    return [box.x + box.width / 2 - origin.x, box.y + box.height / 2 - origin.y];
  };
  const [x1, y1] = getCenter(graph.querySelector(".hub"));
  const edges = [...graph.querySelectorAll(".circle")].map(getCenter).map(([x2, y2]) => {
    // In one column the hub is on top, and the edges run down through the circles.
    const isColumn = getComputedStyle(graph).flexDirection === "column";
    const middle = (x1 + x2) / 2;
    return createSvgElement("path", { d: isColumn ? `M${x2},${y1} V${y2}` : `M${x1},${y1} C${middle},${y1} ${middle},${y2} ${x2},${y2}` });
  });
  graph.querySelector("svg").replaceChildren(...edges);
}
