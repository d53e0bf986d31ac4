// The rows that the page holds: how they are unpacked, filtered and sorted. rows.py packs them.
// A segment is one team's output for one row, and is known by its place in the columns.

let unpacking;

// They are unpacked once, and only after the leaderboard is on the screen.
function loadSegments() {
  unpacking ??= (async () => {
    if (document.readyState === "loading") {
      await new Promise((resolve) => addEventListener("DOMContentLoaded", resolve));
    }
    const [test, answers] = await Promise.all(["test-rows", "answers"].map(unpack));
    return new Segments(test, answers);
  })();
  return unpacking;
}

async function unpack(id) {
  const letters = atob(document.getElementById(id).textContent);
  const bytes = new Uint8Array(letters.length);
  for (let at = 0; at < letters.length; at++) bytes[at] = letters.charCodeAt(at);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

class Segments {
  constructor(test, answers) {
    Object.assign(this, answers);
    this.rows = test.rows;
    this.facets = [...test.facets, ...answers.facets];
    this.joint = this.columns.find((column) => column.key === "j");
    this.orders = new Map();
    const every = new Uint32Array(this.text.length).map((_, segment) => segment);
    this.shown = kept(every, (segment) => this.text[segment] !== null);
    const folded = (text) => text?.toLowerCase() ?? "";
    this.foldedTexts = this.texts.map(folded);
    this.foldedRows = this.rows.map((row) => [row.id, row.source, ...row.references].map(folded).join("\0"));
  }

  at(rowPlace, teamPlace) { return rowPlace * this.teams.length + teamPlace; }

  rowPlace(segment) { return Math.floor(segment / this.teams.length); }

  row(segment) { return this.rows[this.rowPlace(segment)]; }

  team(segment) { return this.teams[segment % this.teams.length]; }

  output(segment) { return this.texts[this.text[segment]]; }

  // Null where an assessment did not see the segment.
  value(column, segment) {
    const stored = column.values[segment];
    return stored === null ? null : stored / 10 ** column.decimals;
  }

  // A facet's values for one segment, such as the relations that it violates.
  tags(facet, segment) {
    return facet.combinations[facet.codes[facet.by_row ? this.rowPlace(segment) : segment]];
  }

  // The segments that pass every filter, in order. `chosen` gives a facet's wanted value by key.
  select({ team, query, chosen, order }) {
    const tests = this.facets.filter((facet) => chosen(facet.key)).map((facet) => {
      const fits = facet.combinations.map((values) => values.includes(chosen(facet.key)));
      return (segment) => fits[facet.codes[facet.by_row ? this.rowPlace(segment) : segment]];
    });
    if (team) tests.push((segment) => this.team(segment).slug === team);
    if (query) {
      const holds = (text) => text.includes(query.toLowerCase());
      const [inRow, inText] = [this.foldedRows.map(holds), this.foldedTexts.map(holds)];
      tests.push((segment) => inRow[this.rowPlace(segment)] || inText[this.text[segment]]);
    }
    return tests.reduce(kept, this.sorted(order));
  }

  // How many different rows some segments are of.
  countRows(segments) {
    const seen = new Uint8Array(this.rows.length);
    for (let at = 0; at < segments.length; at++) seen[this.rowPlace(segments[at])] = 1;
    return seen.reduce((sum, one) => sum + one, 0);
  }

  // `order` is "up.KEY" or "down.KEY", and any other is the test set's.
  sorted(order) {
    if (!this.orders.has(order)) {
      const column = this.columns.find(({ key }) => order === `up.${key}` || order === `down.${key}`);
      this.orders.set(order, column ? sortedBy(this.shown, column.values, order.startsWith("up") ? 1 : -1) : this.shown);
    }
    return this.orders.get(order);
  }
}

// As `filter`, which on a typed array is several times slower.
function kept(segments, test) {
  const passed = new Uint32Array(segments.length);
  let count = 0;
  for (let at = 0; at < segments.length; at++) {
    if (test(segments[at])) passed[count++] = segments[at];
  }
  return passed.subarray(0, count);
}

// A counting sort, since a quarter of a million comparisons would be felt. Nulls come last.
function sortedBy(segments, values, sign) {
  const buckets = new Map();
  for (const segment of segments) {
    const key = values[segment] === null ? Infinity : sign * values[segment];
    (buckets.get(key) ?? buckets.set(key, []).get(key)).push(segment);
  }
  const sorted = new Uint32Array(segments.length);
  let filled = 0;
  for (const key of Float64Array.from(buckets.keys()).sort()) {
    sorted.set(buckets.get(key), filled);
    filled += buckets.get(key).length;
  }
  return sorted;
}
