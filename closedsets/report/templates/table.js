// A sortable, paged table that exports its matching rows as CSV.

const PAGE_SIZE = 15;
const MAX_ITEMS_IN_CELL = 40;

// Items are exported as a JSON array, as by the command line: the cell starts with a bracket, so a
// spreadsheet keeps every label as text. Where the list separator is a semicolon, Excel starts a
// new cell there despite the quotes, so a semicolon before a formula is escaped.
function formatCsvLabel(label) {
  return JSON.stringify(label).replace(/;(?=\s*[-+=@])/g, "\\u003b").replaceAll('"', '""');
}

function downloadFile(name, parts) {
  const href = URL.createObjectURL(new Blob(parts, { type: "text/csv" }));
  createElement("a", { href, download: name }).click();
  const DOWNLOAD_TIMEOUT_MS = 60_000;
  setTimeout(() => URL.revokeObjectURL(href), DOWNLOAD_TIMEOUT_MS);
}

// Return the `rows` whose entry in `mask` is set. This is several times as fast as `rows.filter`.
function selectRows(rows, mask) {
  const selected = new Uint32Array(rows.length);
  let count = 0;
  for (let index = 0; index < rows.length; index++) {
    selected[count] = rows[index];
    count += mask[rows[index]];
  }
  return selected.subarray(0, count);
}

// A row is an integer. A column has a `heading`, and either `getItems(row)`, or `getValue(row)`
// and `format(value)`. `onSelect(item)` is called when the reader clicks an item.
class DataTable {
  #orderCache = new Map();
  #matches = new Uint32Array();
  #start = 0;

  constructor(id, { labels, columns, sortColumn, onSelect }) {
    Object.assign(this, { id, labels, columns, sortColumn, onSelect, isAscending: false });
    this.find = (selector) => document.querySelector(`#${id} ${selector}`);
    this.headings = columns.map((column, index) =>
      createElement("th", { scope: "col", className: column.getItems ? "items" : "" },
        createButton({ onclick: () => this.#sortBy(index) }, column.heading)));
    this.find("thead").append(createElement("tr", {}, ...this.headings));
    this.find(".previous").onclick = () => this.#renderPage(this.#start - PAGE_SIZE);
    this.find(".next").onclick = () => this.#renderPage(this.#start + PAGE_SIZE);
    this.find(".export").onclick = () => this.#exportCsv();
  }

  // Replace the rows, a Uint32Array. Each sort order of them is computed once.
  setRows(rows) {
    this.rows = rows;
    this.#orderCache.clear();
  }

  // Show all rows, or those whose entry in `mask` is 1, with `selectedItems` highlighted.
  show(selectedItems, mask = null) {
    Object.assign(this, { selectedItems, mask });
    this.#matches = mask ? selectRows(this.#getOrder(), mask) : this.#getOrder();
    this.#renderPage(0);
  }

  #sortBy(index) {
    this.isAscending = index === this.sortColumn ? !this.isAscending : Boolean(this.columns[index].getItems);
    this.sortColumn = index;
    this.show(this.selectedItems, this.mask);
  }

  #getOrder() {
    const cacheKey = `${this.sortColumn} ${this.isAscending}`;
    if (!this.#orderCache.has(cacheKey)) {
      const { getItems, getValue } = this.columns[this.sortColumn];
      const keys = Array.from(this.rows, (row) => (getItems ? this.#getLabels(getItems(row)).join("\n").toLowerCase() : getValue(row)));
      const sign = this.isAscending ? 1 : -1;
      const indexes = Array.from(keys.keys()).sort((a, b) => (keys[a] > keys[b] ? sign : keys[a] < keys[b] ? -sign : 0));
      this.#orderCache.set(cacheKey, this.rows.map((_, position) => this.rows[indexes[position]]));
    }
    return this.#orderCache.get(cacheKey);
  }

  #getLabels(items) {
    return Array.from(items, (item) => this.labels[item]);
  }

  #renderPage(start) {
    this.#start = start;
    const matchCount = this.#matches.length;
    const pageRows = [...this.#matches.subarray(start, start + PAGE_SIZE)];
    this.find("tbody").replaceChildren(...pageRows.map((row) =>
      createElement("tr", {}, ...this.columns.map((column) => this.#createCell(column, row)))));
    this.find(".position").textContent =
      matchCount ? `${formatInteger(start + 1)}–${formatInteger(start + pageRows.length)} of ${formatInteger(matchCount)}` : "No match";
    this.find(".previous").disabled = start === 0;
    this.find(".next").disabled = start + PAGE_SIZE >= matchCount;
    this.find(".export").disabled = matchCount === 0;
    this.headings.forEach((heading, index) => {
      heading.ariaSort = index !== this.sortColumn ? null : this.isAscending ? "ascending" : "descending";
    });
  }

  #createCell({ heading, getItems, getValue, format }, row) {
    const cell = createElement("td", { className: getItems ? "items" : "" }, ...(getItems ? [] : [format(getValue(row))]));
    cell.dataset.heading = heading;
    const items = getItems ? [...getItems(row)] : [];
    for (const item of items.slice(0, MAX_ITEMS_IN_CELL)) {
      // The separator is text, so that copied names do not run together.
      if (cell.firstChild) cell.append(", ");
      const className = this.selectedItems.includes(item) ? "item selected" : "item";
      cell.append(createElement("bdi", { className, onclick: () => getSelection().isCollapsed && this.onSelect(item) }, this.labels[item]));
    }
    if (items.length > MAX_ITEMS_IN_CELL) cell.append(` and ${formatInteger(items.length - MAX_ITEMS_IN_CELL)} more`);
    return cell;
  }

  #exportCsv() {
    const csvLabels = this.labels.map(formatCsvLabel);
    const formatField = ({ getItems, getValue }, row) =>
      getItems ? `"[${Array.from(getItems(row), (item) => csvLabels[item]).join(", ")}]"` : String(getValue(row)).replace("Infinity", "inf");
    const lines = Array.from(this.#matches, (row) => this.columns.map((column) => formatField(column, row)).join());
    const header = this.columns.map((column) => column.heading).join();
    const suffix = this.find(".partial") ? "-partial" : "";
    // The byte-order mark makes Excel read the file as UTF-8.
    downloadFile(`${this.id}${suffix}.csv`, ["\ufeff", header, "\r\n", lines.join("\r\n"), "\r\n"]);
  }
}
