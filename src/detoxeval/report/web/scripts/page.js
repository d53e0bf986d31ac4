// The tables, the charts and the teams' details, and then the page that is made of all parts.

// A table that the reader can sort by any column.

const LONG_TEXT = 24;

// `id` names its order in the address. `level` is the tag of its title.
function Grid(grid, id, level = "h3") {
  const kinds = grid.rows[0]?.map((_, column) => columnKind(grid, column)) ?? [];
  const named = Math.max(0, kinds.indexOf("who"));
  const rows = grid.rows.map((cells, at) => ({ cells, node: gridRow(cells, kinds, named, grid.ruled.includes(at)) }));
  const body = html("tbody");
  const heads = grid.headings.map((text, column) =>
    html("th", { scope: "col", class: `${kinds[column]}${column === named ? " named" : ""}` },
      html("button", { click: () => sortBy(column) }, text)));
  const table = html("table", {}, heads.length > 0 && html("thead", {}, html("tr", {}, heads)), body);
  const hasMessages = rows.some(({ cells }) => cells.at(-1).text?.length > LONG_TEXT && kinds.at(-1) === "words");
  table.classList.toggle("messages", hasMessages);
  const key = `sort.${id}`;

  function sortBy(column) {
    const was = heads[column].getAttribute("aria-sort");
    const lowFirst = kinds[column] !== "number" || /^(Rank|Consensus)| Rank$|↓|lower is better/.test(grid.headings[column]);
    const ascending = was ? was === "descending" : lowFirst;
    changeFrom(table, { [key]: `${ascending ? "up" : "down"}.${grid.headings[column]}` });
  }

  follow(key, [key], () => {
    const [, direction, title] = setting(key).match(/^(up|down)\.(.*)$/s) ?? [];
    const column = grid.headings.indexOf(title);
    const sorted = column < 0 ? rows : sortedRows(rows, column, direction === "up");
    fill(body, sorted.map((row) => row.node));
    heads.forEach((head) => head.removeAttribute("aria-sort"));
    heads[column]?.setAttribute("aria-sort", direction === "up" ? "ascending" : "descending");
    // A cluster line is true only in the order of the ranking.
    table.classList.toggle("resorted", sorted.some((row, place) => row !== rows[place]));
  });
  const hasIntervals = rows.some(({ cells }) => cells.some((cell) => cell.interval));
  return html("div", { class: "grid" }, grid.title && html(level, {}, grid.title),
    scrolling(grid.title || "Table", table), grid.note && note(grid.note),
    hasIntervals && html("div", { class: "controls" }, toggle(id, "intervals", "Show every interval", "Hide the intervals")));
}

function columnKind(grid, column) {
  const cells = grid.rows.map((row) => row[column]);
  if (cells[0].slug) return "who";
  return cells.some((cell) => cell.text && cell.sort === undefined) ? "words" : "number";
}

// Empty cells come last in either direction.
function sortedRows(rows, column, ascending) {
  const value = ({ cells }) => cells[column].sort ?? cells[column].name ?? cells[column].text;
  const order = (a, b) => (typeof a === "number" && typeof b === "number" ? a - b : `${a}`.localeCompare(b));
  const filled = rows.filter((row) => value(row) !== undefined);
  filled.sort((a, b) => (ascending ? 1 : -1) * order(value(a), value(b)));
  return [...filled, ...rows.filter((row) => value(row) === undefined)];
}

function gridRow(cells, kinds, named, isRuled) {
  const marks = [cells.find((cell) => cell.slug)?.kind, isRuled && "cluster"];
  const shown = cells.map((cell, column) => gridCell(cell, kinds[column], column === named));
  return html("tr", { class: marks.filter(Boolean).join(" ") }, shown);
}

// The cell that names its row stays in sight while the table scrolls.
function gridCell(cell, kind, namesRow) {
  const marks = {
    [kind]: true,
    named: namesRow,
    shaded: cell.shade !== undefined,
    leading: cell.rank <= 3,
    best: cell.rank === 1,
    long: kind === "words" && cell.text?.length > LONG_TEXT,
  };
  const attributes = {
    class: Object.keys(marks).filter((mark) => marks[mark]).join(" "),
    scope: namesRow ? "row" : undefined,
    title: cell.interval && `95% interval ${cell.interval}`,
    style: marks.shaded ? `--shade: ${Math.round(100 * cell.shade)}%` : undefined,
  };
  const content = cell.slug ? [teamLink(cell), " ", remark(cell)] : html("span", {}, cell.text ?? "–");
  return html(namesRow ? "th" : "td", attributes, namesRow ? html("div", {}, content) : content,
    cell.interval && html("small", { class: "interval" }, cell.interval),
    cell.hint && html("small", {}, cell.hint));
}

// The plot of one metric against another, and the matrix of who beats whom.

function ticks([low, high]) {
  const step = [0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5].find((size) => (high - low) / size <= 7) ?? 1;
  const first = Math.ceil(low / step);
  const count = Math.floor(high / step) - first + 1;
  return Array.from({ length: count }, (_, at) => +((first + at) * step).toFixed(3));
}

function Scatter(plot) {
  const [left, right, top, bottom] = [52, 470, 8, 340];
  const scale = ([low, high], from, to) => (value) => from + ((value - low) / (high - low)) * (to - from);
  const [x, y] = [scale(plot.x_range, left, right), scale(plot.y_range, bottom, top)];
  const axes = svg("g", { class: "axis", "text-anchor": "middle" },
    ticks(plot.x_range).flatMap((tick) => [
      svg("line", { x1: x(tick), x2: x(tick), y1: top, y2: bottom }),
      svg("text", { x: x(tick), y: bottom + 15 }, `${tick}`)]),
    ticks(plot.y_range).flatMap((tick) => [
      svg("line", { x1: left, x2: right, y1: y(tick), y2: y(tick) }),
      svg("text", { x: left - 5, y: y(tick) + 4, "text-anchor": "end" }, `${tick}`)]),
    svg("text", { x: (left + right) / 2, y: bottom + 33 }, plot.x_title),
    svg("text", { transform: `translate(11 ${(top + bottom) / 2}) rotate(-90)` }, plot.y_title));
  const readout = html("p", { class: "readout", role: "status" }, "Point at a dot, or go to a name below.");
  const light = (at) => () => {
    dots.forEach((dot, other) => dot.classList.toggle("lit", other === at));
    fill(readout, html("bdi", {}, plot.points[at].who.name), `: ${plot.points[at].hint}`);
  };
  const dots = plot.points.map((point, at) =>
    svg("circle", { class: `dot ${point.who.kind}`, cx: x(point.x), cy: y(point.y), r: 4.5, pointerenter: light(at) }));
  const labels = plot.points.filter((point) => point.offset).flatMap(({ offset: [across, up], ...point }) => {
    const [x1, y1, steps] = [x(point.x), y(point.y), Math.max(Math.abs(across), Math.abs(up))];
    const reach = 1 - 0.5 / steps;
    return [
      steps > 1 && svg("line", { class: "leader", x1, y1, x2: x1 + 13 * across * reach, y2: y1 - 12 * up * reach }),
      svg("text", { x: x1 + 13 * across, y: y1 - 12 * up + 4, "text-anchor": "middle" }, point.label)];
  });
  const key = plot.points.map((point, at) =>
    html("li", { pointerenter: light(at), focusin: light(at) }, html("b", {}, point.label), teamLink(point.who)));
  return html("figure", {}, heading(plot),
    svg("svg", { viewBox: "0 0 480 380", role: "img", "aria-label": plot.title }, axes, labels, [...dots].reverse()),
    readout, html("ul", { class: "key" }, key));
}

const OUTCOMES = {
  "+": ["win", "is significantly better than"],
  "=": ["draw", "is not significantly different from"],
  "-": ["loss", "is significantly worse than"],
};

const ARROWS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };

function Duels(duels) {
  const [left, top, count] = [165, 16, duels.teams.length];
  const size = Math.min(30, Math.max(15, 380 / count));
  const [width, height] = [left + size * count, top + size * count];
  // One path for each outcome: hundreds of teams would be too many elements.
  const paths = Object.entries(OUTCOMES).map(([sign, [name]]) => {
    const squares = duels.outcomes.flatMap((row, a) => [...row].map((outcome, b) =>
      (outcome === sign && a !== b ? `M${left + b * size} ${top + a * size}h${size - 1}v${size - 1}h${1 - size}z` : "")));
    return svg("path", { class: name, d: squares.join("") });
  });
  const short = (name) => ([...name].length > 22 ? `${[...name].slice(0, 11).join("")}…${[...name].slice(-10).join("")}` : name);
  const labels = duels.teams.flatMap((who, at) => [
    svg("text", { x: left - 24, y: top + (at + 0.5) * size + 3, "text-anchor": "end" }, short(who.name)),
    svg("text", { x: left - 4, y: top + (at + 0.5) * size + 3, "text-anchor": "end" }, `${duels.ranks[at]}`),
    (count < 100 || at % 2 === 0) &&
      svg("text", { x: left + (at + 0.5) * size, y: top - 5, "text-anchor": "middle" }, `${duels.ranks[at]}`)]);
  const readout = html("p", { class: "readout", role: "status" }, "Point at a square, or use the arrow keys.");
  const cursor = svg("rect", { class: "cursor", width: size - 1, height: size - 1, visibility: "hidden" });
  let current = [0, 0];

  function explain(a, b) {
    const [first, second] = [duels.teams[a], duels.teams[b]];
    if (!first || !second) return;
    current = [a, b];
    build(cursor, { x: left + b * size, y: top + a * size, visibility: "visible" }, []);
    const gap = (duels.values[a] - duels.values[b]).toFixed(4);
    fill(readout, html("bdi", {}, first.name), a !== b && [
      ` ${OUTCOMES[duels.outcomes[a][b]][1]} `, html("bdi", {}, second.name),
      `: difference ${gap}, p = ${duels.p[Math.max(a, b)][Math.min(a, b)]}. `,
      duels.comparable && link({ a: first.slug, b: second.slug, pairs: "", at: "compare" }, "Compare them")]);
  }

  function point(event) {
    const box = event.currentTarget.getBoundingClientRect();
    const place = (pixels, margin) => Math.floor(((pixels * width) / box.width - margin) / size);
    explain(place(event.clientY - box.top, top), place(event.clientX - box.left, left));
  }

  function move(event) {
    if (!ARROWS[event.key] || event.altKey) return;
    event.preventDefault();
    explain(...current.map((place, axis) => place + ARROWS[event.key][axis]));
    cursor.scrollIntoView({ block: "nearest", inline: "nearest" });
  }

  const legend = Object.values(OUTCOMES).map(([name, words]) =>
    html("span", {}, html("i", { class: `swatch ${name}` }), words.replace(/^is | \w+$/g, "")));
  const attributes = {
    viewBox: `0 0 ${width} ${height}`, style: `min-width: ${0.62 * width}px`, role: "img",
    "aria-label": duels.title, pointermove: point, pointerdown: point,
  };
  const matrix = scrolling(duels.title, svg("svg", attributes, paths, labels, cursor));
  matrix.addEventListener("keydown", move);
  return html("figure", {}, heading(duels), html("p", { class: "note legend" }, legend), matrix, readout);
}

// One team's details: its scores, where it loses, and its findings.

function Dossiers({ teams }) {
  const options = teams.map(({ who }) => [who.slug, who.name]);
  const picker = html("div", { class: "controls" }, choice("team", "Team", options));
  const details = html("div");
  follow("dossier", ["team"], () => {
    const dossier = setting("team") ? teams.find(({ who }) => who.slug === setting("team")) : teams[0];
    picker.hidden = teams.length === 1 && Boolean(dossier);
    fill(details, dossier && dossierDetails(dossier, teams.length > 1));
  });
  return html("div", { class: "dossiers" }, picker, details);
}

function dossierDetails({ who, parts, has_rows, left_words }, isOneOfMany) {
  const rowsLink = (settings, ...text) =>
    link({ by: isOneOfMany ? who.slug : "", ...settings, at: "rows", alone: true }, ...text);
  return [
    html("h3", {}, html("bdi", {}, who.name), remark(who)),
    has_rows && html("p", {}, rowsLink({}, "Go to its rows, the worst first")),
    parts.map((grid) => Grid(grid, `team.${grid.title}`, "h4")),
    left_words && leftWords(left_words, rowsLink),
  ];
}

function leftWords(part, rowsLink) {
  const list = html("div");
  follow("left words", ["texts"], () => fill(list, setting("texts") && html("dl", {},
    part.languages.map(({ lang, name, words: found }) => [
      html("dt", {}, name),
      html("dd", {}, found.map(([word, rows], at) =>
        [at > 0 && ", ", rowsLink({ q: word, lang }, html("bdi", {}, word)), ` (${rows})`]))]))));
  return [heading(part, "h4"), html("div", { class: "controls" }, textsToggle("words")), list];
}

// Draws each section's parts. Each names its function in `part`.

const PARTS = { Prose, Terms, Grid, Scatter, Duels, Compare, Rows, Dossiers, Folded };

function drawn(parts, id) {
  return parts.map((part, place) => PARTS[part.part](part, `${id}.${place}`));
}

function Folded({ title, parts }, id) {
  const key = `open.${id}`;
  const toggle = () => change({ [key]: folded.open ? "1" : "" }, { amend: true });
  const folded = html("details", { toggle }, html("summary", {}, title));
  follow(key, [key], () => {
    folded.open = Boolean(setting(key));
    if (folded.open && folded.children.length === 1) folded.append(...drawn(parts, id));
  });
  return folded;
}

const content = JSON.parse(document.getElementById("data").textContent);
for (const [slug, name] of Object.entries(content.refused)) refusedTeams.set(slug, name);
view = addressedView();

for (const { id, title, parts } of content.sections) {
  document.querySelector("nav").append(link({ at: id }, title));
  document.querySelector("main").append(html("section", { id },
    html("h2", { tabindex: -1 }, title),
    drawn(parts, id)));
}
follow("intervals", ["intervals"], () => document.body.classList.toggle("intervals", Boolean(setting("intervals"))));
history.scrollRestoration = "manual";
enter(setting("at"));
