// Number formats, element construction and the tooltip that all charts share.

const formatInteger = (value) => value.toLocaleString("en");
const formatPercent = (value) => `${Number((100 * value).toPrecision(3))}%`;
const formatRatio = (value) => (value === Infinity ? "∞" : value.toFixed(2));
const formatQuantity = (count, noun) => `${formatInteger(count)} ${noun}${count === 1 ? "" : "s"}`;

// Children that are strings become text nodes, so a label is never parsed as HTML.
function createElement(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function createSvgElement(tag, attributes = {}, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

function createButton(properties, ...children) {
  return createElement("button", { type: "button", ...properties }, ...children);
}

// Return the color at `fraction` of the scale, from 0 (light) to 1 (dark).
function getScaleColor(fraction) {
  return `hsl(209 62% ${80 - 60 * Math.min(1, Math.max(0, fraction || 0))}%)`;
}

// Show the color scale from `low` to `high` in the element `legend`.
function renderLegend(legend, title, low, high) {
  const gradient = createElement("span", { className: "gradient" });
  gradient.style.background = `linear-gradient(to right, ${getScaleColor(0)}, ${getScaleColor(1)})`;
  legend.replaceChildren(`${title}: ${formatRatio(low)} `, gradient, ` ${formatRatio(high)}`);
}

// While the pointer is over `target`, show the lines that `getLines` returns, inside the viewport.
function attachTooltip(target, getLines) {
  const tooltip = document.getElementById("tooltip");
  const MARGIN = 8;
  target.addEventListener("pointerenter", () => {
    tooltip.replaceChildren(...getLines().map((line) => createElement("div", {}, line)));
    tooltip.style.left = "0";
    tooltip.hidden = false;
    const anchor = target.getBoundingClientRect();
    const { offsetWidth: width, offsetHeight: height } = tooltip;
    const maxLeft = document.documentElement.clientWidth - width - MARGIN;
    const topAbove = anchor.top - height - MARGIN;
    tooltip.style.left = `${Math.max(MARGIN, Math.min(anchor.left + (anchor.width - width) / 2, maxLeft))}px`;
    tooltip.style.top = `${topAbove < MARGIN ? anchor.bottom + MARGIN : topAbove}px`;
  });
  target.addEventListener("pointerleave", hideTooltip);
}

function hideTooltip() {
  document.getElementById("tooltip").hidden = true;
}
