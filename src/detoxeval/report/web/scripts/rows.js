// All that shows the task's texts: the browser of the rows, and two systems compared.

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

// Two texts side by side, with the words that differ marked.

// Each word keeps the space after it. Scripts without spaces go by character.
function words(text) {
  const word = /(?:(?:(?![\p{sc=Han}\p{sc=Hira}\p{sc=Kana}\p{sc=Thai}])[\p{L}\p{N}]\p{M}*)+|\S\p{M}*)\s*/gu;
  return text.match(word) ?? [];
}

// Both texts as nodes, with the words outside a longest common subsequence in <del> and <ins>.
function edit(source, text) {
  const [before, after] = [words(source), words(text)];
  const same = (a, b) => before[a]?.trim() === after[b]?.trim();
  const common = Array.from({ length: before.length + 1 }, () => new Uint16Array(after.length + 1));
  for (let a = before.length - 1; a >= 0; a--) {
    for (let b = after.length - 1; b >= 0; b--) {
      common[a][b] = same(a, b) ? common[a + 1][b + 1] + 1 : Math.max(common[a + 1][b], common[a][b + 1]);
    }
  }
  const [keptBefore, keptAfter] = [new Set(), new Set()];
  for (let a = 0, b = 0; a < before.length && b < after.length;) {
    if (same(a, b)) {
      keptBefore.add(a++);
      keptAfter.add(b++);
    } else if (common[a][b + 1] > common[a + 1][b]) b++;
    else a++;
  }
  return [marked(before, keptBefore, "del"), marked(after, keptAfter, "ins")];
}

function marked(tokens, kept, tag) {
  return tokens.flatMap((token, at) => {
    if (kept.has(at)) return [token];
    const word = kept.has(at + 1) ? token.trimEnd() : token;
    return [html(tag, {}, word), token.slice(word.length)];
  });
}

// dir="auto" goes by the first letter, and an Arabic post often begins with a Latin @name.
function direction(text) {
  const count = (letters) => text.match(letters)?.length ?? 0;
  return 4 * count(/[\p{sc=Arabic}\p{sc=Hebrew}\p{sc=Syriac}\p{sc=Thaana}]/gu) > count(/\p{L}/gu) ? "rtl" : "ltr";
}

// `nodes` are the text with its marks. The text is null for an output that is missing.
function passage(title, lang, text, nodes) {
  // The task's "hin" is Hindi in Latin letters, and a code of the organisers' own means nothing here.
  const tag = lang === "hin" ? "hi-Latn" : /^[a-z]{2}(-[a-z]{2})?$/.test(lang) ? lang : undefined;
  const shown = text?.trim()
    ? html("p", { lang: tag, dir: direction(text) }, nodes)
    : note(text === null ? "(missing)" : "(empty)");
  return html("div", {}, html("small", {}, title), shown);
}

// A rewrite, with what it adds to the source marked.
function rewrite(title, row, text) {
  return passage(title, row.lang, text, edit(row.source, text ?? "")[1]);
}

// A source, with what a rewrite takes from it marked.
function original(row, text) {
  return passage("Source", row.lang, row.source, edit(row.source, text ?? row.source)[0]);
}

// One row's texts with their scores and labels.

function rowTitle(row) {
  return `Row ${row.row}${row.id ? ` (id ${row.id})` : ""} · ${row.lang}`;
}

// A line for the protocol's scores, and one for each further assessment that has any.
function scoreLines(data, segment) {
  const lines = new Map();
  const add = (group, text) => lines.set(group, [...(lines.get(group) ?? []), text]);
  for (const facet of data.facets.filter(({ group }) => group)) {
    const tags = data.tags(facet, segment);
    if (tags.length) add(facet.group, `${facet.label.toLowerCase()}: ${tags.join(", ")}`);
  }
  for (const column of data.columns) {
    const value = data.value(column, segment);
    if (value !== null) add(column.group, `${column.heading} ${value.toFixed(column.decimals)}`);
  }
  const inOrder = [...lines].sort(([a], [b]) => Boolean(a) - Boolean(b));
  return inOrder.map(([group, texts]) => note(group && `${group}: `, texts.join(" · ")));
}

// A source beside one team's output and the references.
function segmentCard(data, segment) {
  const [row, who, output] = [data.row(segment), data.team(segment), data.output(segment)];
  return html("div", { class: "example" },
    html("p", {}, rowTitle(row), data.teams.length > 1 && [" · ", teamLink(who)]),
    html("div", { class: "texts" },
      original(row, output),
      rewrite("Output", row, output),
      row.references.map((reference) => rewrite("Reference", row, reference))),
    scoreLines(data, segment),
    data.teams.length > 1 && allRewrites(data, segment));
}

// A button that opens every system's rewrite of a segment's source. The address lists those open.
function allRewrites(data, segment) {
  const name = `${data.row(segment).row}:${data.team(segment).slug}`;
  const opened = () => setting("open").split(",").filter(Boolean);
  const list = html("div", { class: "rewrites" });
  const button = html("button", { click }, "Every system's rewrite");

  function click() {
    const others = opened().filter((other) => other !== name);
    changeFrom(button, { open: (opened().includes(name) ? others : [...others, name]).join(",") });
  }

  follow(`open ${name}`, ["open"], () => {
    const isOpen = opened().includes(name);
    button.setAttribute("aria-expanded", isOpen);
    if (isOpen !== list.hasChildNodes()) fill(list, isOpen && rewritesOf(data, data.rowPlace(segment)));
  });
  return [html("div", { class: "controls" }, button), list];
}

// The best first. Teams that wrote the same text with the same labels share one entry.
function rewritesOf(data, rowPlace) {
  const row = data.rows[rowPlace];
  const segments = data.teams.map((_, teamPlace) => data.at(rowPlace, teamPlace));
  segments.sort((a, b) => data.joint.values[b] - data.joint.values[a]);
  const groups = new Map();
  for (const segment of segments) {
    const key = [data.text[segment], ...data.columns.map((column) => column.values[segment])].join();
    groups.set(key, [...(groups.get(key) ?? []), segment]);
  }
  return [...groups.values()].map(([first, ...rest]) => html("div", {},
    html("p", {}, [first, ...rest].map((segment, at) => [at > 0 && ", ", teamLink(data.team(segment))])),
    html("div", { class: "texts" }, original(row, data.output(first)), rewrite("Output", row, data.output(first))),
    scoreLines(data, first)));
}

// Every row of every team, with a search, filters and an order.

const CARDS_A_PAGE = 20;

function Rows(part) {
  const node = html("div", { class: "rows" }, note("Unpacking the rows…"));
  loadSegments().then(
    (data) => {
      const hasMoved = scrollY !== enteredAt;
      fill(node, note(part.note), rowBrowser(data));
      // The page was shorter when it went to its section.
      if (!hasMoved) enter(setting("at"));
    },
    (error) => fill(node, html("p", { class: "problem" }, `The rows cannot be unpacked in this browser: ${error}`)));
  return node;
}

function rowBrowser(data) {
  const firstPage = { page: "" };
  const all = ["", "All"];
  const byScore = data.columns.flatMap(({ key, group, heading: title }) => {
    const name = group ? `${group}: ${title}` : title;
    return [[`up.${key}`, `${name}, lowest first`], [`down.${key}`, `${name}, highest first`]];
  });
  const orders = [...byScore, ["row", "As in the test set"]];
  const controls = html("div", { class: "controls" },
    searchBox("q", "Search", firstPage),
    data.teams.length > 1 && choice("by", "Team", [all, ...data.teams.map((who) => [who.slug, who.name])], firstPage),
    data.facets.map((facet) => choice(facet.key, facet.label, [all, ...facet.options], firstPage)),
    choice("order", "Order", orders, firstPage),
    textsToggle("rows"));
  const [total, cards, pages] = [html("p", { role: "status" }), html("div"), pager("page", CARDS_A_PAGE)];
  const keys = ["q", "by", "order", "page", ...data.facets.map((facet) => facet.key)];
  keys.forEach((key) => rowKeys.add(key));
  follow("rows", [...keys, "texts"], () => {
    const order = setting("order") || orders[0][0];
    const found = data.select({ team: setting("by"), query: setting("q"), chosen: setting, order });
    fill(total, `${counted(found.length, "output")} for ${counted(data.countRows(found), "source")}`);
    fill(cards, pages.pageOf(setting("texts") ? found : []).map((segment) => segmentCard(data, segment)));
  });
  return [controls, total, pages.node, cards];
}

// Two systems: their difference in each metric and language, and the rows that make it.

const PAIRS_A_PAGE = 10;

function Compare(part) {
  const options = part.teams.map((who) => [who.slug, who.name]);
  // Without a choice, the first two are compared.
  const controls = html("div", { class: "controls" },
    choice("a", "System A", options, { pairs: "" }),
    choice("b", "System B", [options[1], options[0], ...options.slice(2)], { pairs: "" }));
  const chosen = () => ["a", "b"].map((key, usual) =>
    (setting(key) ? part.teams.findIndex((who) => who.slug === setting(key)) : usual));
  const [verdict, table] = [html("p", { role: "status" }), html("div")];
  follow("compare", ["a", "b"], () => {
    const [a, b] = chosen();
    const isPair = a >= 0 && b >= 0 && a !== b;
    fill(verdict, isPair ? verdicts(part, a, b) : "Choose two different systems.");
    fill(table, isPair && Grid(differences(part, a, b), "compare"));
  });
  const rows = html("div");
  if (part.runs) loadSegments().then((data) => fill(rows, decidingRows(data, part, chosen)));
  return html("div", {}, note(part.note), controls, verdict, table, rows);
}

// A − B in one metric and one scope, which is an average or a language. There is no gap if
// either did not enter there.
function contrast(part, metric, scope, a, b) {
  const [first, second] = [metric.means[scope][a], metric.means[scope][b]];
  if (first === null || second === null) return { first, second, gap: null };
  const p = metric.p[scope][Math.max(a, b)][Math.min(a, b)];
  const better = (first > second) === metric.higher_is_better ? "A" : "B";
  return { first, second, gap: first - second, p, better: p <= part.alpha && better };
}

function verdicts(part, a, b) {
  const joint = part.metrics.find((metric) => metric.heading === "J");
  return part.scopes.slice(0, part.averages).map(({ title }, scope) => {
    const { gap, better } = contrast(part, joint, scope, a, b);
    if (gap === null) return `In ${title}, they did not both enter. `;
    return `In ${title}, ${better || "neither"} is significantly better. `;
  });
}

function differences(part, a, b) {
  const joint = part.metrics.find((metric) => metric.heading === "J");
  const rows = part.scopes.map(({ title }, scope) => {
    const { first, second } = contrast(part, joint, scope, a, b);
    const gaps = part.metrics.map((metric) => {
      const { gap, p, better } = contrast(part, metric, scope, a, b);
      if (gap === null) return {};
      const hint = `p = ${p}${better ? `, ${better} better` : ""}`;
      return { text: signed(gap, metric.decimals), sort: gap, hint, rank: better ? 2 : undefined };
    });
    const means = [first, second].map((mean) => (mean === null ? {} : { text: mean.toFixed(3), sort: mean }));
    return [{ text: title }, ...means, ...gaps];
  });
  const headings = ["Languages", "J of A", "J of B", ...part.metrics.map((metric) => `Δ ${metric.heading}`)];
  return { title: "A − B", headings, rows, ruled: [part.averages] };
}

function decidingRows(data, part, chosen) {
  const firstPage = { pairs: "" };
  const controls = html("div", { class: "controls" },
    choice("in", "Languages", [["", "All"], ...part.scopes.map(({ key, title }) => [key, title])], firstPage),
    choice("won", "Rows won by", [["", "The one that leads"], ["a", "A"], ["b", "B"]], firstPage),
    textsToggle("compare"));
  const [total, cards, pages] = [html("p", { role: "status" }), html("div"), pager("pairs", PAIRS_A_PAGE)];
  follow("deciding rows", ["a", "b", "in", "won", "pairs", "texts"], () => {
    // A method stands for all its runs.
    const sides = chosen().map((team) =>
      (part.runs[team] ?? []).map((slug) => data.teams.findIndex((who) => who.slug === slug)));
    const languages = part.scopes.find(({ key }) => key === setting("in"))?.languages;
    const gaps = sides.every((runs) => runs.length) ? weighedGaps(data, sides, languages) : [];
    const aLeads = gaps.reduce((sum, { gap }) => sum + gap, 0) >= 0;
    const sign = { a: 1, b: -1 }[setting("won")] ?? (aLeads ? 1 : -1);
    const won = gaps.filter(({ gap }) => sign * gap > 0).sort((x, y) => sign * (y.gap - x.gap));
    const lost = gaps.filter(({ gap }) => sign * gap < 0).length;
    fill(total, `${sign > 0 ? "A" : "B"} scores higher in ${counted(won.length, "row")}, and lower in `,
      `${lost.toLocaleString("en")}. Those that weigh most come first.`);
    fill(cards, pages.pageOf(setting("texts") ? won : []).map(({ place }) => pairCard(data, place, sides)));
  });
  return [html("h3", {}, "The rows that make the difference"), controls, total, pages.node, cards];
}

// Each row's difference in J. Languages weigh alike, so a row of a small one moves a mean more.
function weighedGaps(data, sides, languages) {
  const sizes = new Map();
  for (const { lang } of data.rows) sizes.set(lang, (sizes.get(lang) ?? 0) + 1);
  const mean = (place, runs) => runs.reduce((sum, run) => sum + data.joint.values[data.at(place, run)], 0) / runs.length;
  return data.rows.flatMap(({ lang }, place) => (languages && !languages.includes(lang)
    ? []
    : [{ place, gap: (mean(place, sides[0]) - mean(place, sides[1])) / sizes.get(lang) }]));
}

function pairCard(data, place, sides) {
  const row = data.rows[place];
  const outputs = sides.map((runs, side) => html("div", {}, runs.map((run) => {
    const segment = data.at(place, run);
    const title = [`${"AB"[side]}: `, html("bdi", {}, data.teams[run].name)];
    return [rewrite(title, row, data.output(segment)), scoreLines(data, segment)];
  })));
  return html("div", { class: "example" }, html("p", {}, rowTitle(row)),
    html("div", { class: "texts" }, original(row, null), outputs));
}
