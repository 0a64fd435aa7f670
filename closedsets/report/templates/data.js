// Decodes the payload that closedsets/report/payload.py writes, and answers queries on it.

const IS_LISTED = 1; // the set is a row of the itemset table
const IS_CLOSURE = 2; // the set belongs to the unfiltered result, from which counts are derived

async function decompress(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

// A column stores the lowest byte of every value, then the second byte of every value, and so on.
async function decodeColumn(base64) {
  const planes = await decompress(base64);
  const values = new Uint32Array(planes.length / 4);
  for (let plane = 0; plane < 4; plane++) {
    const start = plane * values.length;
    for (let index = 0; index < values.length; index++) values[index] |= planes[start + index] << (8 * plane);
  }
  return values;
}

// Undo the front coding: a set is a prefix of the previous set, followed by its own suffix.
function expandSets({ prefixLengths, suffixLengths, suffixItems, setCounts, setFlags }) {
  const offsets = new Uint32Array(setCounts.length + 1);
  for (let set = 0; set < setCounts.length; set++) offsets[set + 1] = offsets[set] + prefixLengths[set] + suffixLengths[set];
  const items = new Uint32Array(offsets.at(-1));
  for (let set = 0, suffixIndex = 0; set < setCounts.length; set++) {
    let index = offsets[set];
    for (let depth = 0; depth < prefixLengths[set]; depth++) items[index++] = items[offsets[set - 1] + depth];
    while (index < offsets[set + 1]) items[index++] = suffixItems[suffixIndex++];
  }
  return { offsets, items, prefixLengths, counts: setCounts, flags: setFlags };
}

// The result has the columns that a plot needs of `ReportData.rules`: a rate is a confidence.
function decodeContrasts({ contrastSets: sets, contrastCounts: counts, contrastPositives: positives, contrastLog10PValues }, target, total) {
  const overallRate = target.count / total;
  const confidences = Float64Array.from(positives, (positiveCount, row) => positiveCount / counts[row]);
  const log10PValues = Array.from(new Float32Array(contrastLog10PValues.buffer));
  return { sets, counts, positives, confidences, lifts: confidences.map((rate) => rate / overallRate), log10PValues, overallRate, targetItem: target.item };
}

// An item is an index into `labels`. A set is an index into `sets`, which holds each distinct
// itemset, antecedent and consequent once.
class ReportData {
  static async load(payload) {
    const entries = Object.entries(payload.columns).map(async ([name, text]) => [name, await decodeColumn(text)]);
    const labels = JSON.parse(new TextDecoder().decode(await decompress(payload.labels)));
    return new ReportData(payload, labels, Object.fromEntries(await Promise.all(entries)));
  }

  constructor({ total, isWeighted, target }, labels, columns) {
    Object.assign(this, { total, isWeighted, labels, itemCounts: columns.itemCounts, sets: expandSets(columns) });
    let antecedent = 0;
    const antecedents = columns.antecedentDeltas.map((delta) => (antecedent += delta));
    const { consequents, ruleCounts: counts } = columns;
    const confidences = new Float64Array(counts.length);
    const lifts = new Float64Array(counts.length);
    for (let rule = 0; rule < counts.length; rule++) {
      const antecedentCount = this.sets.counts[antecedents[rule]];
      confidences[rule] = counts[rule] / antecedentCount;
      lifts[rule] = (counts[rule] * total) / (antecedentCount * this.sets.counts[consequents[rule]]);
    }
    this.rules = { antecedents, consequents, counts, confidences, lifts };
    if (target) this.contrasts = decodeContrasts(columns, target, total);
  }

  getItems(set) {
    return this.sets.items.subarray(this.sets.offsets[set], this.sets.offsets[set + 1]);
  }

  getLength(set) {
    return this.sets.offsets[set + 1] - this.sets.offsets[set];
  }

  getLeverage(rule) {
    const [count, antecedentCount, consequentCount] = this.#getRuleCounts(rule);
    return (count * this.total - antecedentCount * consequentCount) / this.total ** 2;
  }

  getConviction(rule) {
    const [count, antecedentCount, consequentCount] = this.#getRuleCounts(rule);
    if (count === antecedentCount) return Infinity;
    return (antecedentCount * (this.total - consequentCount)) / (this.total * (antecedentCount - count));
  }

  #getRuleCounts(rule) {
    const { counts, antecedents, consequents } = this.rules;
    return [counts[rule], this.sets.counts[antecedents[rule]], this.sets.counts[consequents[rule]]];
  }

  formatCount(count) {
    return this.isWeighted ? `weight ${formatInteger(count)}` : formatQuantity(count, "basket");
  }

  // Return, for each set, how many of `selectedItems` it contains. A shared prefix is scanned once.
  countMatches(selectedItems) {
    const { offsets, items, prefixLengths, counts } = this.sets;
    const matchCounts = new Uint32Array(counts.length);
    if (!selectedItems.length) return matchCounts;
    const isSelected = new Uint8Array(this.labels.length);
    for (const item of selectedItems) isSelected[item] = 1;
    const matchesByDepth = new Uint32Array(this.labels.length + 1);
    for (let set = 0; set < counts.length; set++) {
      const start = offsets[set];
      const length = offsets[set + 1] - start;
      for (let depth = prefixLengths[set]; depth < length; depth++) {
        matchesByDepth[depth + 1] = matchesByDepth[depth] + isSelected[items[start + depth]];
      }
      matchCounts[set] = matchesByDepth[length];
    }
    return matchCounts;
  }

  // Return the count of `selectedItems`, and for each other item the count of both together, or 0
  // where that is infrequent. The count of an itemset is the largest count of a closed superset.
  countCooccurrences(selectedItems, matchCounts) {
    if (!selectedItems.length) return { selectionCount: this.total, jointCounts: this.itemCounts };
    const { offsets, items, prefixLengths, counts, flags } = this.sets;
    const jointCounts = new Uint32Array(this.labels.length);
    // The sets are a prefix tree in preorder. In reverse, each node passes its maximum to its parent.
    const maxCountByDepth = new Uint32Array(this.labels.length + 1);
    for (let set = counts.length - 1; set >= 0; set--) {
      const start = offsets[set];
      let depth = offsets[set + 1] - start;
      let maxCount = flags[set] & IS_CLOSURE && matchCounts[set] === selectedItems.length ? counts[set] : 0;
      for (; depth > prefixLengths[set]; depth--) {
        const item = items[start + depth - 1];
        maxCount = Math.max(maxCount, maxCountByDepth[depth]);
        maxCountByDepth[depth] = 0;
        jointCounts[item] = Math.max(jointCounts[item], maxCount);
      }
      maxCountByDepth[depth] = Math.max(maxCountByDepth[depth], maxCount);
    }
    const selectionCount = (selectedItems.length === 1 ? this.itemCounts : jointCounts)[selectedItems[0]];
    for (const item of selectedItems) jointCounts[item] = 0;
    return { selectionCount, jointCounts };
  }
}
