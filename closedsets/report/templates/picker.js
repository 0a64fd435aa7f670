// The item selector: a combo box that completes names, and a removable chip for each selected item.

const OPTION_BATCH_SIZE = 100;

const normalizeName = (name) => name.toLowerCase().replace(/\s+/g, " ").replace(/ ?, ?/g, ",").trim();

// `onChange(items)` is called with the new selection.
class ItemPicker {
  #options = []; // each option is the array of items that it adds
  #activeIndex = 0;
  #selectedItems = [];

  constructor(data, onChange) {
    Object.assign(this, { data, onChange, names: data.labels.map(normalizeName) });
    this.itemsByName = Map.groupBy(this.names.keys(), (item) => this.names[item]);
    this.input = document.getElementById("item-search");
    this.list = document.getElementById("item-options");
    this.chips = document.getElementById("selection");
    this.input.oninput = this.input.onclick = () => this.#open();
    this.input.onblur = () => this.#close();
    this.input.onkeydown = (event) => this.#handleKey(event);
    this.list.onmousedown = (event) => event.preventDefault(); // keeps the focus in the input
    this.list.onscroll = () => {
      if (this.list.scrollTop + 2 * this.list.clientHeight > this.list.scrollHeight) this.#appendOptions();
    };
  }

  render(selectedItems) {
    this.#selectedItems = selectedItems;
    const remove = (item, event) => {
      this.onChange(selectedItems.filter((other) => other !== item));
      if (event.detail === 0) this.input.focus(); // The keyboard's focus was on the removed chip.
    };
    this.chips.replaceChildren(...selectedItems.map((item) =>
      createButton({ className: "chip", ariaLabel: `Remove ${this.data.labels[item]}`, onclick: (event) => remove(item, event) },
        createElement("bdi", {}, this.data.labels[item]))));
  }

  // Return the options for `text`: comma-separated exact names, of which the last may be incomplete.
  // A name may itself contain commas, so the longest match at each position is tried first.
  #findOptions(text) {
    const parts = text.split(",");
    const completedItems = [];
    for (let start = 0, end; start < parts.length; start = end) {
      const completions = this.#findCompletions(parts.slice(start).join(","));
      if (completions.length) return completions.map((item) => [...completedItems, item]);
      let item;
      for (end = parts.length - 1; end > start; end--) {
        if ((item = this.#findExactItems(parts.slice(start, end).join(","))[0]) !== undefined) break;
      }
      if (item === undefined) break;
      completedItems.push(item);
    }
    return [];
  }

  // Return the items that have `name` apart from case and spacing, with an identical label first.
  #findExactItems(name) {
    const isIdentical = (item) => this.data.labels[item] === name || this.data.labels[item] === name.trim();
    return (this.itemsByName.get(normalizeName(name)) ?? []).toSorted((a, b) => isIdentical(b) - isIdentical(a));
  }

  // Return the items whose name is `text`, starts with it or contains it, in that order.
  #findCompletions(text) {
    const query = normalizeName(text);
    const [prefixMatches, otherMatches] = [[], []];
    this.names.forEach((name, item) => {
      if (name !== query && name.includes(query)) (name.startsWith(query) ? prefixMatches : otherMatches).push(item);
    });
    return [...this.#findExactItems(text), ...prefixMatches, ...otherMatches];
  }

  #open() {
    this.#options = this.#findOptions(this.input.value);
    this.list.replaceChildren();
    this.list.hidden = false;
    this.list.scrollTop = 0;
    this.input.ariaExpanded = "true";
    this.#appendOptions();
    if (this.#options.length) this.#activate(0);
    else this.list.append(createElement("li", { className: "note" }, "No frequent item has this name."));
  }

  #close() {
    this.list.hidden = true;
    this.input.ariaExpanded = "false";
    this.input.removeAttribute("aria-activedescendant");
  }

  #appendOptions() {
    const start = this.list.children.length;
    this.#options.slice(start, start + OPTION_BATCH_SIZE).forEach((items, offset) => {
      const name = createElement("bdi", {}, items.map((item) => this.data.labels[item]).join(" + "));
      const count = createElement("span", { className: "note" }, items.length > 1 ? "" : this.data.formatCount(this.data.itemCounts[items[0]]));
      this.list.append(createElement("li", { id: `option-${start + offset}`, role: "option", onclick: () => this.#choose(items) }, name, count));
    });
  }

  #activate(index) {
    if (index >= this.list.children.length) this.#appendOptions();
    this.list.querySelector("[aria-selected]")?.removeAttribute("aria-selected");
    const option = this.list.children[(this.#activeIndex = index)];
    option.ariaSelected = "true";
    option.scrollIntoView({ block: "nearest" });
    this.input.setAttribute("aria-activedescendant", option.id);
  }

  #choose(items) {
    this.input.value = "";
    this.#close();
    this.onChange([...new Set([...this.#selectedItems, ...items])]);
  }

  #handleKey(event) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.isComposing) return;
    if (step) {
      event.preventDefault();
      if (this.list.hidden) this.#open();
      else if (this.#options[this.#activeIndex + step]) this.#activate(this.#activeIndex + step);
    } else if (event.key === "Enter" && !this.list.hidden && this.#options.length) {
      this.#choose(this.#options[this.#activeIndex]);
    } else if (event.key === "Escape") {
      this.#close();
    } else if (event.key === "Backspace" && !this.input.value && !event.repeat) {
      this.onChange(this.#selectedItems.slice(0, -1));
    }
  }
}
