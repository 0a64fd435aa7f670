// The plot of confidence against support. Every rule is drawn: one point stands for a grid cell.
// A contrast is drawn as the rule from its items to the target.

const PLOT_HEIGHT = 380;
const PLOT_MARGIN = { top: 6, right: 14, bottom: 44, left: 58 };
const CELL_SIZE = 22; // in pixels; large enough to tap
const MAX_LABELS_IN_TOOLTIP = 10;

// Return round values from `low` to `high`, about `count` of them.
function getLinearTicks(low, high, count) {
  if (low === high) return [low];
  const magnitude = 10 ** Math.floor(Math.log10((high - low) / count));
  const step = magnitude * [1, 2, 5, 10].find((factor) => (high - low) / (factor * magnitude) <= count);
  const first = Math.ceil(low / step - 1e-9);
  return Array.from({ length: Math.floor(high / step + 1e-9) - first + 1 }, (_, index) => (first + index) * step);
}

function getLogTicks(low, high, count) {
  if (high < 8 * low) return getLinearTicks(low, high, count / 2);
  const ticks = [];
  for (let power = Math.floor(Math.log10(low)); 10 ** power <= high; power++) ticks.push(...[1, 2, 5].map((factor) => factor * 10 ** power));
  const visibleTicks = ticks.filter((tick) => low <= tick && tick <= high);
  return visibleTicks.filter((_, index) => index % Math.ceil(visibleTicks.length / count) === 0);
}

// Group the rules `matches` by `getGroup(count, confidence)`, or without it into one group. A
// group's `bounds` are [minCount, maxCount, minConfidence, maxConfidence], and `bestRule` has its highest lift.
function groupRules({ counts, confidences, lifts }, matches, groupCount, getGroup) {
  const groups = Array.from({ length: groupCount }, () => ({ ruleCount: 0, bestRule: 0, bounds: Float64Array.of(Infinity, 0, Infinity, 0) }));
  for (let index = 0; index < matches.length; index++) {
    const rule = matches[index];
    const count = counts[rule];
    const confidence = confidences[rule];
    const group = groups[getGroup ? getGroup(count, confidence) : 0];
    const bounds = group.bounds;
    if (!group.ruleCount++ || lifts[rule] > lifts[group.bestRule]) group.bestRule = rule;
    if (count < bounds[0]) bounds[0] = count;
    if (count > bounds[1]) bounds[1] = count;
    if (confidence < bounds[2]) bounds[2] = confidence;
    if (confidence > bounds[3]) bounds[3] = confidence;
  }
  return groups;
}

function isWithinBounds(bounds, count, confidence) {
  return bounds[0] <= count && count <= bounds[1] && bounds[2] <= confidence && confidence <= bounds[3];
}

function formatSet(data, set) {
  const labels = Array.from(data.getItems(set).subarray(0, MAX_LABELS_IN_TOOLTIP), (item) => data.labels[item]);
  return labels.join(" + ") + (data.getLength(set) > labels.length ? ` and ${data.getLength(set) - labels.length} more` : "");
}

// Plot the rows `matches` of `plot.rules` in the element `plot.id`. `plot.describe(row)` gives the
// lines of a tooltip, and `plot.baseline` is an optional confidence to mark. Points within
// `selectedBounds` are highlighted, and a click on a point calls `onSelect(bounds)`.
function renderPlot(data, plot, matches, selectedBounds, onSelect) {
  const { id, rules, noun, xTitle, yTitle, baseline, describe } = plot;
  const container = document.getElementById(id);
  const legend = document.getElementById(`${id}-legend`);
  hideTooltip();
  container.hidden = legend.hidden = !matches.length;
  if (!matches.length) return container.replaceChildren();

  const { counts, confidences, lifts } = rules;
  const [extent] = groupRules(rules, matches, 1);
  const [minCount, maxCount] = extent.bounds;
  const minConfidence = Math.min(extent.bounds[2], baseline ?? 1);
  const maxConfidence = Math.max(extent.bounds[3], baseline ?? 0);
  const { top, right, bottom, left } = PLOT_MARGIN;
  const width = container.clientWidth;
  const logRange = Math.log(maxCount / minCount);
  // Columns are at least one count apart, so that the grid draws no gaps of its own.
  const columnCount = 1 + Math.max(0, Math.floor(Math.min((width - left - right) / CELL_SIZE - 1, logRange / Math.log1p(1 / minCount))));
  const columnWidth = (width - left - right) / columnCount;
  const rowCount = Math.floor((PLOT_HEIGHT - top - bottom) / CELL_SIZE);
  // Positions are in cells; the extremes fall on the centers of the outer cells.
  const scale = (offset, range, cellCount) => (range ? offset / range : 0.5) * (cellCount - 1);
  const getColumn = (count) => scale(Math.log(count / minCount), logRange, columnCount);
  const getRow = (confidence) => scale(maxConfidence - confidence, maxConfidence - minConfidence, rowCount);
  const toX = (column) => left + (column + 0.5) * columnWidth;
  const toY = (row) => top + (row + 0.5) * CELL_SIZE;

  const groups = groupRules(rules, matches, columnCount * rowCount,
    (count, confidence) => Math.round(getRow(confidence)) * columnCount + Math.round(getColumn(count)));
  const groupLifts = groups.filter((group) => group.ruleCount).map((group) => lifts[group.bestRule]);
  const [minLift, maxLift] = [Math.min(...groupLifts), Math.max(...groupLifts)];
  const maxRuleCount = Math.max(...groups.map((group) => group.ruleCount));

  const svg = createSvgElement("svg", { width, height: PLOT_HEIGHT, role: "img", "aria-label": `${yTitle} against ${xTitle.toLowerCase()}, of the ${noun}s in the table below` });
  const [axisX, axisY] = [toX(columnCount - 0.5), toY(rowCount - 0.5)];
  const addText = (text, attributes) => svg.append(createSvgElement("text", attributes, text));
  for (const support of getLogTicks(minCount / data.total, maxCount / data.total, width / 70)) {
    const x = toX(getColumn(support * data.total));
    svg.append(createSvgElement("line", { x1: x, x2: x, y1: top, y2: axisY }));
    addText(formatPercent(support), { x, y: axisY + 16 });
  }
  for (const confidence of getLinearTicks(minConfidence, maxConfidence, 6)) {
    const y = toY(getRow(confidence));
    svg.append(createSvgElement("line", { x1: left, x2: axisX, y1: y, y2: y }));
    addText(formatPercent(confidence), { x: left - 4, y: y + 4, class: "y-tick" });
  }
  if (baseline !== undefined) {
    const y = toY(getRow(baseline));
    svg.append(createSvgElement("line", { x1: left, x2: axisX, y1: y, y2: y, class: "baseline" }));
  }
  addText(xTitle, { x: (left + axisX) / 2, y: axisY + 36 });
  addText(yTitle, { transform: `translate(11 ${(top + axisY) / 2}) rotate(-90)` });

  groups.forEach((group, index) => {
    if (!group.ruleCount) return;
    const radius = 4 + 6 * (Math.log(group.ruleCount) / Math.log(Math.max(10, maxRuleCount)));
    const color = getScaleColor(maxLift > minLift ? Math.log(lifts[group.bestRule] / minLift) / Math.log(maxLift / minLift) : 0.5);
    const isSelected = selectedBounds && isWithinBounds(selectedBounds, counts[group.bestRule], confidences[group.bestRule]);
    const point = createSvgElement("g",
      { class: isSelected ? "point selected" : "point", transform: `translate(${toX(index % columnCount)} ${toY(Math.floor(index / columnCount))})` },
      createSvgElement("rect", { x: -CELL_SIZE / 2, y: -CELL_SIZE / 2, width: CELL_SIZE, height: CELL_SIZE }),
      createSvgElement("circle", { r: radius, fill: color }));
    point.onclick = () => onSelect(isSelected ? null : group.bounds);
    const heading = formatQuantity(group.ruleCount, noun) + (group.ruleCount > 1 ? ". The one with the highest lift:" : ":");
    attachTooltip(point, () => [createElement("b", {}, heading), ...describe(group.bestRule)]);
    svg.append(point);
  });
  container.replaceChildren(svg);
  renderLegend(legend, "Highest lift", minLift, maxLift);
}
