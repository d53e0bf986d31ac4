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
    return { cells: [{ text: title }, ...means, ...gaps], starts_cluster: scope === part.averages };
  });
  const headings = ["Languages", "J of A", "J of B", ...part.metrics.map((metric) => `Δ ${metric.heading}`)];
  return { title: "A − B", headings, rows };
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
