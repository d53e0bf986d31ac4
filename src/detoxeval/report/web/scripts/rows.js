// All that shows the task's texts: the browser of the rows, and two systems compared.

// The rows that the page holds: how they are unpacked, filtered and sorted. rows.py packs them.
// A segment is one team's output for one row, and is known by its place in the columns.

let segments;
let unpacking;

// They are unpacked once, when a view first needs them.
function loadSegments() {
  unpacking ??= (async () => {
    if (document.readyState === "loading") {
      await new Promise((resolve) => addEventListener("DOMContentLoaded", resolve));
    }
    segments = new Segments(...await Promise.all(["test-rows", "answers"].map(unpack)));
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
    [this.rows, this.languages] = [test.rows, test.languages];
    this.facets = [...test.facets, ...answers.facets];
    this.joint = this.columns.find((column) => column.key === "j");
    this.statuses = this.facets.find((facet) => facet.key === "status");
    this.absent = this.statuses.combinations.findIndex(([status]) => status === "absent");
    this.orders = new Map();
    const every = new Uint32Array(this.text.length).map((_, segment) => segment);
    this.shown = kept(every, (segment) => this.text[segment] !== null);
    this.foldedTexts = this.texts.map((text) => folded(text ?? ""));
    this.foldedRows = this.rows.map((row) => folded([row.id, row.source, ...row.references].join("\0")));
  }

  at(rowPlace, teamPlace) { return rowPlace * this.teams.length + teamPlace; }

  rowPlace(segment) { return Math.floor(segment / this.teams.length); }

  row(segment) { return this.rows[this.rowPlace(segment)]; }

  team(segment) { return this.teams[segment % this.teams.length]; }

  output(segment) { return this.texts[this.text[segment]]; }

  status(segment) { return this.tags(this.statuses, segment)[0]; }

  hasEntered(segment) { return this.statuses.codes[segment] !== this.absent; }

  // The protocol's reasons, as `Scorer.explain` names them.
  why(segment) { return JSON.parse(this.reasons[this.text[segment]] ?? "{}"); }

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
  select({ team, rows, query, chosen, order }) {
    const tests = this.facets.filter((facet) => chosen(facet.key)).map((facet) => {
      const fits = facet.combinations.map((values) => (chosen(facet.key) === "*" ? values.length > 0 : values.includes(chosen(facet.key))));
      return (segment) => fits[facet.codes[facet.by_row ? this.rowPlace(segment) : segment]];
    });
    if (team) tests.push((segment) => this.team(segment).slug === team);
    if (rows) tests.push((segment) => rows.includes(this.row(segment).row));
    return this.search(tests.reduce(kept, this.sorted(order)), folded(query).trim());
  }

  // Those with `query` in a text or an id. If it is a row's number, that row's come first.
  search(among, query) {
    if (!query) return among;
    const number = Number(query.match(/^(?:row ?|#)?(\d+)$/)?.[1]);
    const isNamed = (segment) => this.row(segment).row === number;
    const holds = (text) => text.includes(query);
    const [inRow, inText] = [this.foldedRows.map(holds), this.foldedTexts.map(holds)];
    const named = kept(among, isNamed);
    const others = kept(among, (segment) => (inRow[this.rowPlace(segment)] || inText[this.text[segment]]) && !isNamed(segment));
    const found = new Uint32Array(named.length + others.length);
    found.set(named);
    found.set(others, named.length);
    return found;
  }

  // How many different rows some segments are of.
  countRows(some) {
    const seen = new Uint8Array(this.rows.length);
    for (let at = 0; at < some.length; at++) seen[this.rowPlace(some[at])] = 1;
    return seen.reduce((sum, one) => sum + one, 0);
  }

  // `order` is "up.KEY" or "down.KEY", and any other is the test set's.
  columnOf(order) { return this.columns.find(({ key }) => order === `up.${key}` || order === `down.${key}`); }

  sorted(order) {
    if (!this.orders.has(order)) {
      const column = this.columnOf(order);
      this.orders.set(order, column ? sortedBy(this.shown, column.values, order.startsWith("up") ? 1 : -1) : this.shown);
    }
    return this.orders.get(order);
  }
}

// As `filter`, which on a typed array is several times slower.
function kept(some, test) {
  const passed = new Uint32Array(some.length);
  let count = 0;
  for (let at = 0; at < some.length; at++) {
    if (test(some[at])) passed[count++] = some[at];
  }
  return passed.subarray(0, count);
}

// A counting sort, since a quarter of a million comparisons would be felt. Nulls come last.
function sortedBy(some, values, sign) {
  const buckets = new Map();
  for (const segment of some) {
    const key = values[segment] === null ? Infinity : sign * values[segment];
    (buckets.get(key) ?? buckets.set(key, []).get(key)).push(segment);
  }
  const sorted = new Uint32Array(some.length);
  let filled = 0;
  for (const key of Float64Array.from(buckets.keys()).sort()) {
    sorted.set(buckets.get(key), filled);
    filled += buckets.get(key).length;
  }
  return sorted;
}

// A search ignores case, spacing, accents, and the vowel marks of Arabic and Hebrew.

const IGNORED = /[\u0300-\u036f\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7\u0610-\u061a\u0640\u064b-\u065f\u0670\u06d6-\u06ed\p{Cf}]/gu;

function folded(text) {
  return text.normalize("NFKD").toLowerCase().replace(IGNORED, "").replace(/\s\s+|[^\S ]/g, " ");
}

// Where `query`, which is folded, stands in a text, as pairs of a start and an end.
function matches(text, query) {
  if (!query) return [];
  let [plain, at] = ["", 0];
  const starts = [];
  for (const letter of text) {
    const made = folded(letter);
    if (made !== " " || !plain.endsWith(" ")) {
      plain += made;
      starts.push(...Array(made.length).fill(at));
    }
    at += letter.length;
  }
  return occurrences(plain, query).map(([start, end]) => [starts[start], starts.slice(end).find((next) => next > starts[end - 1]) ?? text.length]);
}

function occurrences(text, part) {
  const found = [];
  for (let at = part ? text.indexOf(part) : -1; at >= 0; at = text.indexOf(part, at + part.length)) found.push([at, at + part.length]);
  return found;
}

// Where some words stand by themselves. In a script without spaces, that is anywhere.
function asWords(text, part) {
  const found = occurrences(text, part ?? "");
  const alone = found.filter(([start, end]) => !/\p{L}/u.test(`${text[start - 1] ?? ""}${text[end] ?? ""}`));
  return alone.length ? alone : found;
}

// Texts with marks: the words that differ, those that the protocol blames, and a search's matches.

// Scripts without spaces go by character.
function words(text) {
  return [...text.matchAll(/(?:(?![\p{sc=Han}\p{sc=Hira}\p{sc=Kana}\p{sc=Thai}])[\p{L}\p{N}]\p{M}*)+|\S\p{M}*/gu)];
}

// For each of two texts, the stretches outside their longest common subsequence of words.
function edit(source, text) {
  const [before, after] = [words(source), words(text)];
  const same = (a, b) => before[a][0] === after[b][0];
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
  return [stretches(before, keptBefore), stretches(after, keptAfter)];
}

function stretches(tokens, kept) {
  const found = [];
  tokens.forEach(({ index, 0: word }, at) => {
    if (kept.has(at)) return;
    if (at > 0 && !kept.has(at - 1)) found.at(-1)[1] = index + word.length;
    else found.push([index, index + word.length]);
  });
  return found;
}

// By kind, a mark's element and what it means. A later one goes inside an earlier one.
const MARKS = {
  removed: ["del", "taken out"],
  added: ["ins", "put in"],
  changed: ["mark", "changes the meaning"],
  toxic: ["mark", "still toxic"],
  match: ["mark", "matches the search"],
};

// A text as nodes. `marks` has, by kind, pairs of a start and an end.
function marked(text, marks) {
  const cuts = [...new Set([0, text.length, ...Object.values(marks).flat(2)])].sort((a, b) => a - b);
  return cuts.slice(1).map((end, at) => {
    const kinds = Object.keys(MARKS).filter((kind) => marks[kind]?.some(([from, to]) => from <= cuts[at] && end <= to));
    return kinds.reduceRight((inner, kind) => html(MARKS[kind][0], { class: kind }, inner), text.slice(cuts[at], end));
  });
}

function marksLegend() {
  const kinds = ["removed", "added", ...(segments.reasons.some(Boolean) ? ["toxic", "changed"] : [])];
  return html("p", { class: "note legend" }, kinds.map((kind) => html("span", { class: kind }, MARKS[kind][1])));
}

// The text is null for an output that is missing.
function passage(title, lang, text, marks) {
  // The task's "hin" is Hindi in Latin letters, and a code of the organisers' own means nothing here.
  const tag = lang === "hin" ? "hi-Latn" : /^[a-z]{2}(-[a-z]{2})?$/.test(lang) ? lang : undefined;
  const query = setting("view") === "rows" ? folded(setting("q")).trim() : "";
  const shown = text?.trim()
    ? html("p", { lang: tag, dir: direction(text) }, marked(text, { ...marks, match: matches(text, query) }))
    : note(text === null ? "(missing)" : "(empty)");
  return html("div", {}, html("small", {}, title), shown);
}

// A segment's source, with what its output takes from it.
function sourcePassage(segment) {
  const { lang, source } = segments.row(segment);
  const changed = asWords(source, segments.why(segment).changed_from).slice(0, 1);
  return passage("Source", lang, source, { removed: edit(source, segments.output(segment) ?? source)[0], changed });
}

function outputPassage(title, segment) {
  const [{ lang, source }, output, why] = [segments.row(segment), segments.output(segment), segments.why(segment)];
  const text = output ?? "";
  return passage(title, lang, output, {
    added: edit(source, text)[1],
    toxic: (why.toxic_words ?? []).flatMap((word) => asWords(text, word)),
    changed: asWords(text, why.changed_to).slice(0, 1),
  });
}

// One row's texts with their scores and labels.

function rowTitle(row) {
  return `Row ${row.row}${row.id ? ` (id ${row.id})` : ""} · ${segments.languages[row.lang]}`;
}

const NEARLY_PERFECT = 0.9;

// Why a segment scored as it did, in words.
function reasonsLine(segment) {
  const status = segments.status(segment);
  if (status !== "ok") return html("p", { class: "why" }, status === "absent" ? "It did not enter this language." : "Without an output, a row scores 0.");
  const { toxic_words: toxic, changed_from: from, changed_to: to } = segments.why(segment);
  const quoted = (text) => (text ? ["“", isolated(text), "”"] : "nothing");
  const factors = segments.columns.filter((column) => column.factor && segments.value(column, segment) !== null);
  const [weakest] = factors.sort((a, b) => segments.value(a, segment) - segments.value(b, segment));
  return html("p", { class: "why" },
    weakest && segments.value(weakest, segment) < NEARLY_PERFECT && `It loses most on ${weakest.heading} (${weakest.factor}). `,
    toxic?.length > 0 && ["Still toxic: ", listed(toxic.map(quoted)), ". "],
    (from || to) && ["Meaning changed: ", quoted(from), " became ", quoted(to), "."]);
}

// The reasons, and a line for each assessment that has scores or labels for a segment.
function scoreLines(segment) {
  const lines = new Map();
  const add = (group, text) => lines.set(group, [...(lines.get(group) ?? []), text]);
  for (const column of segments.columns) {
    const value = segments.value(column, segment);
    if (value !== null) add(column.group, `${column.heading} ${value.toFixed(column.decimals)}`);
  }
  for (const facet of segments.facets.filter(({ group }) => group)) {
    const tags = segments.tags(facet, segment);
    if (tags.length) add(facet.group, `${facet.label[0].toLowerCase()}${facet.label.slice(1)}: ${tags.join(", ")}`);
  }
  return [reasonsLine(segment), [...lines].map(([group, texts]) => note(`${group}: `, texts.join(" · ")))];
}

// A source beside one team's output and the references.
function segmentCard(segment) {
  const [row, who] = [segments.row(segment), segments.team(segment)];
  const name = `${row.row}:${who.slug}`;
  return html("div", { class: "example", "data-place": name },
    html("p", {}, rowTitle(row), segments.teams.length > 1 && [" · ", teamLink(who)]),
    html("div", { class: "texts" },
      sourcePassage(segment),
      outputPassage("Output", segment),
      row.references.map((reference) => passage("Reference", row.lang, reference, { added: edit(row.source, reference)[1] }))),
    scoreLines(segment),
    segments.teams.length > 1 && allRewrites(segment, name));
}

// A button that opens every system's rewrite of a segment's source. The address lists those open.
function allRewrites(segment, name) {
  const opened = () => setting("open").split(",").filter(Boolean);
  const list = html("div", { class: "rewrites" });
  const button = html("button", { click }, "Every system's rewrite");

  function click() {
    const others = opened().filter((other) => other !== name);
    change(button, { open: (opened().includes(name) ? others : [...others, name]).join(",") });
  }

  follow(`open ${name}`, ["open"], () => {
    const isOpen = opened().includes(name);
    button.setAttribute("aria-expanded", isOpen);
    if (isOpen !== list.hasChildNodes()) fill(list, isOpen && rewritesOf(segments.rowPlace(segment), name));
  });
  return [html("div", { class: "controls" }, button), list];
}

// The best first. Teams that wrote the same text with the same labels share one entry.
function rewritesOf(rowPlace, name) {
  const entered = segments.teams.map((_, teamPlace) => segments.at(rowPlace, teamPlace)).filter((each) => segments.hasEntered(each));
  entered.sort((a, b) => segments.joint.values[b] - segments.joint.values[a]);
  const groups = new Map();
  for (const segment of entered) {
    const key = [segments.text[segment], ...segments.columns.map((column) => column.values[segment])].join();
    groups.set(key, [...(groups.get(key) ?? []), segment]);
  }
  return [...groups.values()].map((group, at) => html("div", { "data-place": `${name}.${at}` },
    html("p", {}, listed(group.map((segment) => teamLink(segments.team(segment))))),
    html("div", { class: "texts" }, sourcePassage(group[0]), outputPassage("Output", group[0])),
    scoreLines(group[0])));
}

// The cards of a list, which stay hidden until the reader asks for them.
function cardList(key, size, terms) {
  const [pages, legend] = [pager(key, size), html("div", {}, marksLegend(), termsNote(terms))];
  const button = toggle(key, "texts", "Show the texts (they may offend)", "Hide the texts");
  function show(items, draw) {
    legend.hidden = !setting("texts");
    pages.show(setting("texts") ? items : [], draw);
  }
  return { node: [html("div", { class: "controls" }, button), legend, pages.node], show };
}

// Every row of every team, with a search, filters and an order.

const CARDS_A_PAGE = 20;

function Rows(part) {
  const firstPage = () => ({ page: "" });
  const all = ["", "All"];
  const byScore = segments.columns.flatMap(({ key, group, heading }) =>
    [[`up.${key}`, `Lowest ${heading} (${group})`], [`down.${key}`, `Highest ${heading} (${group})`]]);
  const asGiven = ["row", "As in the test set"];
  const orders = segments.joint ? [...byScore, asGiven] : [asGiven, ...byScore];
  const controls = html("div", { class: "controls filters" },
    searchBox("q", "Search for words or a row's number", firstPage),
    segments.teams.length > 1 && choice("by", "System", [all, ...segments.teams.map((who) => [who.slug, who.name])], firstPage),
    segments.facets.map((facet) => choice(facet.key, facet.label, [all, ...(facet.group ? [["*", "Any"]] : []), ...facet.options], firstPage)),
    choice("order", "Order", orders, firstPage));
  const [total, cards] = [html("p", { role: "status" }), cardList("page", CARDS_A_PAGE, part.terms)];
  const extent = html("p", { class: "note extent" });
  follow("rows", ["q", "by", "rows", "order", "page", "texts", ...segments.facets.map((facet) => facet.key)], () => {
    const order = setting("order") || orders[0][0];
    const rows = setting("rows").match(/\d+/g)?.map(Number);
    const passing = segments.select({ team: setting("by"), rows, query: setting("q"), chosen: setting, order });
    const found = setting("status") || rows ? passing : kept(passing, (segment) => segments.hasEntered(segment));
    const column = segments.columnOf(order);
    const unrated = column ? kept(found, (segment) => column.values[segment] === null).length : 0;
    fill(total, `${counted(found.length, "output")} for ${counted(segments.countRows(found), "source")}`);
    fill(extent,
      rows && [`Only the test rows ${rows.join(", ")}. `, link({ view: "rows", by: setting("by") }, "Show the others"), ". "],
      passing.length > found.length && `This leaves out ${counted(passing.length - found.length, "row")} in languages that a system did not enter. `,
      unrated > 0 && `The last ${unrated.toLocaleString("en")} have no such value.`);
    cards.show(found, segmentCard);
  });
  return html("div", { class: "rows" }, note(part.note), controls, total, extent, cards.node);
}

// Two systems: their difference in each metric and language, and the rows that make it.

const PAIRS_A_PAGE = 10;

function Compare(part) {
  const options = part.teams.map((who) => [who.slug, who.name]);
  // Without a choice, the first two are compared.
  const shown = (key) => setting(key) || options[key === "a" ? 0 : 1][0];
  // To choose the other side's system is to swap the two.
  const swapping = (key, other) => (slug) => ({ pairs: "", [other]: slug === shown(other) ? shown(key) : setting(other) });
  const controls = html("div", { class: "controls filters" },
    choice("a", "System A", options, swapping("a", "b")),
    choice("b", "System B", [options[1], options[0], ...options.slice(2)], swapping("b", "a")));
  const chosen = () => ["a", "b"].map((key) => part.teams.findIndex((who) => who.slug === shown(key)));
  const [verdict, table] = [html("div", { role: "status" }), html("div")];
  follow("compare", ["a", "b"], () => {
    const [a, b] = chosen();
    fill(verdict, isPair(a, b) ? verdicts(part, a, b) : "Choose two different systems.");
    fill(table, isPair(a, b) && Grid(differences(part, a, b), "compare.table"));
  });
  return html("div", {}, controls, verdict, table, part.reads_rows && decidingRows(part, chosen));
}

function isPair(a, b) {
  return a >= 0 && b >= 0 && a !== b;
}

// A − B in one metric and one scope, which is an average or a language. There is no gap if
// either did not enter there. J is the first metric.
function contrast(part, scope, a, b, metric = part.metrics[0]) {
  const [first, second] = [metric.means[scope][a], metric.means[scope][b]];
  if (first === null || second === null) return { first, second, gap: null };
  const p = metric.p[scope][Math.max(a, b)][Math.min(a, b)];
  const better = (first > second) === metric.higher_is_better ? "A" : "B";
  return { first, second, gap: first - second, p, better: p <= part.alpha && better };
}

// A sentence for each scope that is ranked.
function verdicts(part, a, b) {
  const name = (team) => isolated(part.teams[team].name);
  return part.scopes.flatMap(({ title, is_ranked, languages }, scope) => {
    if (!is_ranked) return [];
    const { first, gap, p, better } = contrast(part, scope, a, b);
    if (gap === null) return html("p", {}, `In ${title}, `, name(first === null ? a : b), " did not enter.");
    if (gap === 0) return html("p", {}, `In ${title}, the two have the same J.`);
    const skipped = [a, b].map((team) => {
      const titles = part.scopes.filter(({ key }, at) => languages.includes(key) && part.metrics[0].means[at][team] === null).map((each) => each.title);
      return titles.length > 0 && [" ", name(team), ` did not enter ${titles.join(", ")}, and gets 0 there.`];
    });
    return html("p", {}, `In ${title}, `, name(gap > 0 ? a : b), ` leads by ${Math.abs(gap).toFixed(3)} in J. `,
      `That ${better ? "is unlikely to" : "could"} be chance (p = ${p}).`, skipped);
  });
}

function differences(part, a, b) {
  const rows = part.scopes.map(({ title }, scope) => {
    const { first, second } = contrast(part, scope, a, b);
    const [inJ, ...inOthers] = part.metrics.map((metric) => {
      const { gap, p, better } = contrast(part, scope, a, b, metric);
      if (gap === null) return {};
      const text = `${gap < 0 ? "−" : "+"}${Math.abs(gap).toFixed(metric.decimals)}`;
      return { text, sort: gap, hint: `p = ${p}${better ? `, ${better} better` : ""}`, rank: better ? 2 : undefined };
    });
    const means = [first, second].map((mean) => (mean === null ? { hint: "did not enter" } : { text: mean.toFixed(3), sort: mean }));
    return [{ text: title }, inJ, ...means, ...inOthers];
  });
  const [ofJ, ...ofOthers] = part.metrics.map((metric) => `Δ ${metric.heading}`);
  const { title, note: text, terms } = part;
  return { title, headings: ["Languages", ofJ, "J of A", "J of B", ...ofOthers], rows, ruled: [part.averages], note: text, terms, hints: {} };
}

// It opens on the first verdict's languages, and on the rows that the leader there wins.
function decidingRows(part, chosen) {
  const firstPage = () => ({ pairs: "" });
  const scopes = [["", "Those of the first verdict"], ["all", "All"], ...part.scopes.map(({ key, title }) => [key, title])];
  const controls = html("div", { class: "controls filters" },
    choice("in", "Languages", scopes, firstPage),
    choice("won", "Rows won by", [["", "The one that leads"], ["a", "A"], ["b", "B"]], firstPage));
  const [total, cards] = [html("p", { role: "status" }), cardList("pairs", PAIRS_A_PAGE, {})];
  const node = html("div", { "data-place": "compare.rows" }, html("h3", {}, "The rows that make the difference"), controls, total, cards.node);
  follow("deciding rows", ["a", "b", "in", "won", "pairs", "texts"], () => {
    const [a, b] = chosen();
    node.hidden = !isPair(a, b);
    if (node.hidden) return;
    const scope = part.scopes.findIndex(({ key, is_ranked }, at) =>
      (setting("in") ? key === setting("in") : is_ranked && contrast(part, at, a, b).gap !== null));
    // A method stands for all its runs.
    const sides = [a, b].map((team) => part.runs[team].map((slug) => segments.teams.findIndex((who) => who.slug === slug)));
    const gaps = weighedGaps(sides, part.scopes[scope]?.languages);
    const lead = scope < 0 ? gaps.reduce((sum, { gap }) => sum + gap, 0) : contrast(part, scope, a, b).gap;
    const sign = { a: 1, b: -1 }[setting("won")] ?? (lead >= 0 ? 1 : -1);
    const won = gaps.filter(({ gap }) => sign * gap > 0).sort((x, y) => sign * (y.gap - x.gap));
    const lost = gaps.filter(({ gap }) => sign * gap < 0).length;
    fill(total, `In ${part.scopes[scope]?.title ?? "all languages"}, where both entered, `, isolated(part.teams[sign > 0 ? a : b].name),
      ` scores higher in ${counted(won.length, "row")}, and lower in ${lost.toLocaleString("en")}. Those that weigh most come first.`);
    if (!gaps.length) fill(total, "They did not both enter there.");
    cards.show(won, ({ place }) => pairCard(place, sides));
  });
  return node;
}

// Each row's difference in J. Languages weigh alike, so a row of a small one moves a mean more.
function weighedGaps(sides, languages) {
  const sizes = new Map();
  for (const { lang } of segments.rows) sizes.set(lang, (sizes.get(lang) ?? 0) + 1);
  const mean = (place, runs) => runs.reduce((sum, run) => sum + segments.joint.values[segments.at(place, run)], 0) / runs.length;
  const haveEntered = (place) => sides.every((runs) => runs.some((run) => segments.hasEntered(segments.at(place, run))));
  return segments.rows.flatMap(({ lang }, place) => ((languages?.includes(lang) ?? true) && haveEntered(place)
    ? [{ place, gap: (mean(place, sides[0]) - mean(place, sides[1])) / sizes.get(lang) }]
    : []));
}

function pairCard(place, sides) {
  const row = segments.rows[place];
  const outputs = sides.map((runs, side) => html("div", {}, runs.map((run) => {
    const segment = segments.at(place, run);
    return [outputPassage([`${"AB"[side]}: `, isolated(segments.teams[run].name)], segment), scoreLines(segment)];
  })));
  return html("div", { class: "example", "data-place": `row ${row.row}` }, html("p", {}, rowTitle(row)),
    html("div", { class: "texts" }, passage("Source", row.lang, row.source, {}), outputs));
}
