// Connects the controls to the views. The state is the URL's fragment, and every control and view
// is rendered from it, so they agree after Back, after a reload and in a copied link.

const readState = () => new URLSearchParams(location.hash.slice(1));
const parseNumbers = (text) => (text ? text.split("_").map(Number) : []);

class ReportPage {
  state = readState();
  views = [];

  constructor(data) {
    this.data = data;
    this.countHeading = data.isWeighted ? "Weight" : "Baskets";
    this.picker = new ItemPicker(data, (items) => this.selectItems(items));
    this.controls = [...document.querySelectorAll(".filters [name]")];
    for (const control of this.controls) control.oninput = () => this.update({ [control.name]: control.value });
    for (const bar of document.querySelectorAll("[data-item]")) bar.onclick = () => this.selectItems([Number(bar.dataset.item)]);
    if (document.getElementById("contrasts")) this.views.push(createContrastView(this));
    if (document.getElementById("graph")) this.views.push(createCooccurrenceView(this));
    if (document.getElementById("rules")) this.views.push(createRuleView(this));
    if (document.getElementById("itemsets")) this.views.push(createItemsetView(this));

    // A browser restores form values before pageshow, so this overwrites any that are stale.
    for (const type of ["pageshow", "hashchange"]) {
      addEventListener(type, () => {
        this.state = readState();
        this.render();
      });
    }
    let width = innerWidth;
    addEventListener("resize", () => {
      if (innerWidth !== width) this.render();
      width = innerWidth;
    });
    addEventListener("scroll", hideTooltip);
  }

  get selectedItems() {
    return [...new Set(parseNumbers(this.state.get("items")))].filter((item) => Object.hasOwn(this.data.labels, item));
  }

  getNumber(name, defaultValue) {
    return Number(this.state.get(name)) || defaultValue;
  }

  selectItems(items) {
    this.update({ items: items.join("_"), plot: "", "contrast-plot": "" });
  }

  // Apply `changes` to the state. An empty value removes its key.
  update(changes) {
    for (const [name, value] of Object.entries(changes)) {
      if (value) this.state.set(name, value);
      else this.state.delete(name);
    }
    this.render();
    history.replaceState(null, "", `#${this.state}`);
  }

  render() {
    const selectedItems = this.selectedItems;
    this.picker.render(selectedItems);
    for (const control of this.controls) {
      const value = this.state.get(control.name) ?? "";
      if (control.value !== value) control.value = value;
    }
    const matchCounts = this.data.countMatches(selectedItems);
    for (const renderView of this.views) renderView(selectedItems, matchCounts);
  }

  createTable(id, columns, sortColumn) {
    const onSelect = (item) => this.selectItems([...new Set([...this.selectedItems, item])]);
    return new DataTable(id, { labels: this.data.labels, columns, sortColumn, onSelect });
  }

  // Return a function that shows the rows of a mask in `plot`, and those of its clicked point in `table`.
  linkPlot(plot, table) {
    const { counts, confidences } = plot.rules;
    const clearButton = document.getElementById(`${plot.id}-clear`);
    const selectPoint = (bounds) => {
      this.update({ [plot.id]: bounds?.join("_") });
      if (bounds) table.find("tbody tr").scrollIntoView({ block: "nearest" });
    };
    clearButton.onclick = () => selectPoint(null);
    table.setRows(counts.map((_, row) => row));
    return (selectedItems, mask) => {
      const bounds = this.state.has(plot.id) ? parseNumbers(this.state.get(plot.id)) : null;
      const matches = selectRows(table.rows, mask);
      renderPlot(this.data, plot, matches, bounds, selectPoint);
      if (bounds) matches.forEach((row) => (mask[row] = isWithinBounds(bounds, counts[row], confidences[row])));
      table.show(selectedItems, mask);
      clearButton.parentElement.hidden = !bounds;
    };
  }
}

// Each of these functions returns a view: a function of the selected items and their `matchCounts`.

function createCooccurrenceView(page) {
  const data = page.data;
  let cooccurrences, renderedSelection;
  const getCount = (item) => cooccurrences.jointCounts[item];
  const getLift = (item) => (getCount(item) * data.total) / (cooccurrences.selectionCount * data.itemCounts[item]);
  const table = page.createTable("related-items", [
    { heading: "Item", getItems: (item) => [item] },
    { heading: page.countHeading, getValue: getCount, format: formatInteger },
    { heading: "Confidence", getValue: (item) => getCount(item) / cooccurrences.selectionCount, format: formatPercent },
    { heading: "Lift", getValue: getLift, format: formatRatio },
  ], 1);
  return (selectedItems, matchCounts) => {
    if (renderedSelection === selectedItems.join()) return renderGraphEdges();
    renderedSelection = selectedItems.join();
    cooccurrences = data.countCooccurrences(selectedItems, matchCounts);
    renderGraph(data, selectedItems, cooccurrences, (item) => page.selectItems([item]));
    table.setRows(Uint32Array.from(data.labels.keys()).filter(getCount));
    table.show(selectedItems);
  };
}

function createRuleView(page) {
  const data = page.data;
  const { antecedents, consequents, counts, confidences, lifts } = data.rules;
  const table = page.createTable("rules", [
    { heading: "Baskets with", getItems: (rule) => data.getItems(antecedents[rule]) },
    { heading: "also have", getItems: (rule) => data.getItems(consequents[rule]) },
    { heading: page.countHeading, getValue: (rule) => counts[rule], format: formatInteger },
    { heading: "Support", getValue: (rule) => counts[rule] / data.total, format: formatPercent },
    { heading: "Confidence", getValue: (rule) => confidences[rule], format: formatPercent },
    { heading: "Lift", getValue: (rule) => lifts[rule], format: formatRatio },
    { heading: "Leverage", getValue: (rule) => data.getLeverage(rule), format: formatPercent },
    { heading: "Conviction", getValue: (rule) => data.getConviction(rule), format: formatRatio },
  ], 2);
  const describe = (rule) => [
    formatSet(data, antecedents[rule]),
    `→ ${formatSet(data, consequents[rule])}`,
    `${data.formatCount(counts[rule])}, confidence ${formatPercent(confidences[rule])}, lift ${formatRatio(lifts[rule])}`,
  ];
  const show = page.linkPlot({ id: "plot", rules: data.rules, noun: "rule", xTitle: "Support", yTitle: "Confidence", describe }, table);

  return (selectedItems, matchCounts) => {
    const side = page.state.get("side");
    const [usesAntecedent, usesConsequent] = [side !== "consequent", side !== "antecedent"];
    // The tolerance keeps a rule whose confidence equals the typed percentage.
    const minConfidence = page.getNumber("minConfidence", 0) / 100 - 1e-12;
    const minLift = page.getNumber("minLift", 0);
    const mask = new Uint8Array(counts.length);
    for (let rule = 0; rule < counts.length; rule++) {
      const matchCount = (usesAntecedent ? matchCounts[antecedents[rule]] : 0) + (usesConsequent ? matchCounts[consequents[rule]] : 0);
      if (matchCount === selectedItems.length && confidences[rule] >= minConfidence && lifts[rule] >= minLift) mask[rule] = 1;
    }
    show(selectedItems, mask);
  };
}

function createContrastView(page) {
  const data = page.data;
  const { sets, counts, positives, confidences: rates, lifts, log10PValues, overallRate, targetItem } = data.contrasts;
  const table = page.createTable("contrasts", [
    { heading: "Items", getItems: (row) => data.getItems(sets[row]) },
    { heading: page.countHeading, getValue: (row) => counts[row], format: formatInteger },
    { heading: "Coverage", getValue: (row) => counts[row] / data.total, format: formatPercent },
    { heading: "Rate", getValue: (row) => rates[row], format: formatPercent },
    { heading: "Lift", getValue: (row) => lifts[row], format: formatRatio },
    { heading: "Excess", getValue: (row) => positives[row] - counts[row] * overallRate, format: (excess) => formatInteger(Math.round(excess)) },
    { heading: "log10 p", getValue: (row) => log10PValues[row], format: (value) => value.toFixed(1) },
  ], 5);
  const describe = (row) => [
    formatSet(data, sets[row]),
    `${data.formatCount(counts[row])}, rate ${formatPercent(rates[row])}, lift ${formatRatio(lifts[row])}`,
  ];
  const plot = { id: "contrast-plot", rules: data.contrasts, noun: "itemset", xTitle: "Coverage", yTitle: "Rate", baseline: overallRate, describe };
  const show = page.linkPlot(plot, table);
  return (selectedItems, matchCounts) => {
    const requiredCount = selectedItems.filter((item) => item !== targetItem).length;
    show(selectedItems, Uint8Array.from(sets, (set) => matchCounts[set] === requiredCount));
  };
}

function createItemsetView(page) {
  const data = page.data;
  const { counts, flags } = data.sets;
  const table = page.createTable("itemsets", [
    { heading: "Items", getItems: (set) => data.getItems(set) },
    { heading: "Length", getValue: (set) => data.getLength(set), format: formatInteger },
    { heading: page.countHeading, getValue: (set) => counts[set], format: formatInteger },
    { heading: "Support", getValue: (set) => counts[set] / data.total, format: formatPercent },
  ], 2);
  table.setRows(flags.map((_, set) => set).filter((set) => flags[set] & IS_LISTED));
  return (selectedItems, matchCounts) => {
    const [minLength, maxLength] = [page.getNumber("minLength", 0), page.getNumber("maxLength", Infinity)];
    const mask = new Uint8Array(counts.length);
    for (let set = 0; set < counts.length; set++) {
      const length = data.getLength(set);
      if (matchCounts[set] === selectedItems.length && minLength <= length && length <= maxLength) mask[set] = 1;
    }
    table.show(selectedItems, mask);
  };
}

ReportData.load(JSON.parse(document.getElementById("payload").textContent)).then((data) => {
  if (data.labels.length) new ReportPage(data).render();
  document.body.ariaBusy = "false";
});
