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
      html("button", { click: () => sortBy(column) }, text), grid.hints[text] && html("small", {}, grid.hints[text])));
  const table = html("table", {}, heads.length > 0 && html("thead", {}, html("tr", {}, heads)), body);
  const hasMessages = rows.some(({ cells }) => cells.at(-1).text?.length > LONG_TEXT && kinds.at(-1) === "words") && kinds.length < 6;
  table.classList.toggle("messages", hasMessages);
  const key = `sort.${id}`;

  function sortBy(column) {
    const was = heads[column].getAttribute("aria-sort");
    const lowFirst = kinds[column] !== "number" || /^(Rank|Consensus)| Rank$|↓|lower is better/.test(grid.headings[column]);
    const ascending = was ? was === "descending" : lowFirst;
    change(table, { [key]: `${ascending ? "up" : "down"}.${grid.headings[column]}` });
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
  return html("div", { class: "grid", "data-place": id }, grid.title && html(level, {}, grid.title),
    scrolling(grid.title || "Table", table), termsNote(grid.terms), grid.note && note(grid.note),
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
    absent: cell.text === undefined && cell.hint,
    long: kind === "words" && cell.text?.length > LONG_TEXT,
  };
  const attributes = {
    class: Object.keys(marks).filter((mark) => marks[mark]).join(" "),
    scope: namesRow ? "row" : undefined,
    title: cell.interval && `95% interval ${cell.interval}`,
    style: marks.shaded ? `--shade: ${Math.round(100 * cell.shade)}%` : undefined,
  };
  const text = cell.link ? piece(cell) : cell.text ?? (cell.hint ? "" : "–");
  const content = cell.slug ? [teamLink(cell), " ", remark(cell)] : html("span", {}, text);
  return html(namesRow ? "th" : "td", attributes, namesRow ? html("div", {}, content) : content,
    cell.interval && html("small", { class: "interval" }, cell.interval),
    cell.hint && html("small", {}, cell.hint));
}

// The plot of one metric against another, and the matrix of who beats whom.

const REACH = 24; // In pixels, the least that a finger can hit.

function ticks([low, high]) {
  const step = [0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5].find((size) => (high - low) / size <= 7) ?? 1;
  const first = Math.ceil(low / step);
  const count = Math.floor(high / step) - first + 1;
  return Array.from({ length: count }, (_, at) => +((first + at) * step).toFixed(3));
}

function figure(chart, id, ...children) {
  return html("figure", { "data-place": id }, html("h3", {}, chart.title), note(chart.note), children);
}

// It is drawn at the screen's width and not scaled to it, so that its text keeps its size.
function Scatter(plot, id) {
  const width = Math.min(520, document.documentElement.clientWidth - 32);
  const [left, right, top, bottom] = [54, width - 10, 8, 340];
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
    fill(readout, isolated(plot.points[at].who.name), `: ${plot.points[at].hint}`);
  };
  const dots = plot.points.map((point) => svg("circle", { class: `dot ${point.who.kind}`, cx: x(point.x), cy: y(point.y), r: 5 }));

  // A finger need not hit a dot: the nearest within reach is meant.
  function lightNearest({ clientX, clientY }) {
    const distances = dots.map((dot) => dot.getBoundingClientRect())
      .map((box) => Math.hypot(box.x + box.width / 2 - clientX, box.y + box.height / 2 - clientY));
    if (Math.min(...distances) <= REACH) light(distances.indexOf(Math.min(...distances)))();
  }

  const taken = [];
  const labels = plot.points.filter((point) => point.offset).flatMap(({ offset: [across, up], ...point }) => {
    const [x1, y1, steps] = [x(point.x), y(point.y), Math.max(Math.abs(across), Math.abs(up))];
    // A narrow plot has room for fewer labels, and the leaders come first.
    const spot = [x1 + 13 * across, y1 - 12 * up];
    if (taken.some((other) => Math.abs(other[0] - spot[0]) < 16 && Math.abs(other[1] - spot[1]) < 11)) return [];
    taken.push(spot);
    const reach = 1 - 0.5 / steps;
    return [
      steps > 1 && svg("line", { class: "leader", x1, y1, x2: x1 + 13 * across * reach, y2: y1 - 12 * up * reach }),
      svg("text", { x: spot[0], y: spot[1] + 4, "text-anchor": "middle" }, point.label)];
  });
  const key = plot.points.map((point, at) =>
    html("li", { pointerenter: light(at), focusin: light(at) }, html("b", {}, point.label), teamLink(point.who)));
  const attributes = {
    class: "scatter", width, viewBox: `0 0 ${width} 380`, role: "img", "aria-label": plot.title,
    pointermove: lightNearest, pointerdown: lightNearest,
  };
  return figure(plot, id, svg("svg", attributes, axes, labels, [...dots].reverse()), readout, html("ul", { class: "key" }, key));
}

const OUTCOMES = {
  "+": ["win", "is significantly better than"],
  "=": ["draw", "is not significantly different from"],
  "-": ["loss", "is significantly worse than"],
};

const ARROWS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };

function Duels(duels, id) {
  const isSmall = matchMedia("(pointer: coarse), (max-width: 40rem)").matches;
  const [top, count] = [18, duels.teams.length];
  const size = Math.round(Math.min(30, Math.max(isSmall ? REACH : 19, 380 / count)));
  const [width, height] = [size * count, top + size * count];
  // One path for each outcome: hundreds of teams would be too many elements.
  const paths = Object.entries(OUTCOMES).map(([sign, [name]]) => {
    const squares = duels.outcomes.flatMap((row, a) => [...row].map((outcome, b) =>
      (outcome === sign && a !== b ? `M${b * size} ${top + a * size}h${size - 1}v${size - 1}h${1 - size}z` : "")));
    return svg("path", { class: name, d: squares.join("") });
  });
  const ends = isSmall ? 6 : 9;
  const short = (name) => ([...name].length > 2 * ends + 1 ? `${[...name].slice(0, ends).join("")}…${[...name].slice(-ends).join("")}` : name);
  const names = html("div", { class: "named", style: `padding-top: ${top}px; line-height: ${size}px` },
    duels.teams.map((who, at) => html("span", {}, isolated(short(who.name)), ` ${duels.ranks[at]}`)));
  const labels = duels.ranks.map((rank, at) =>
    (count < 100 || at % 2 === 0) && svg("text", { x: (at + 0.5) * size, y: top - 5, "text-anchor": "middle" }, `${rank}`));
  const readout = html("p", { class: "readout pinned", role: "status" });
  const cursor = svg("rect", { class: "cursor", width: size - 1, height: size - 1 });
  const tooltip = svg("title");
  const key = `pair.${id}`;
  const chosen = () => setting(key).split(",").map((slug) => duels.teams.findIndex((who) => who.slug === slug));
  const isSquare = (pair) => pair.length === 2 && pair.every((place) => duels.teams[place]);
  const outcome = ([a, b]) => ` ${OUTCOMES[duels.outcomes[a][b]][1]} `;

  follow(key, [key], () => {
    const [a, b] = chosen();
    cursor.setAttribute("visibility", isSquare([a, b]) ? "visible" : "hidden");
    if (!isSquare([a, b])) return fill(readout, "Choose a square, or use the arrow keys.");
    const [first, second] = [duels.teams[a], duels.teams[b]];
    build(cursor, { x: b * size, y: top + a * size }, []);
    return fill(readout, isolated(first.name), a !== b && [
      outcome([a, b]), isolated(second.name),
      `: difference ${(duels.values[a] - duels.values[b]).toFixed(4)}, p = ${duels.p[Math.max(a, b)][Math.min(a, b)]}. `,
      duels.comparable && link({ view: "compare", a: first.slug, b: second.slug, in: duels.key }, "Compare them")]);
  });

  function squareAt({ currentTarget, clientX, clientY }) {
    const box = currentTarget.getBoundingClientRect();
    return [clientY - box.top - top, clientX - box.left].map((pixels) => Math.floor(pixels / size));
  }

  // Pointing only tells what a square is, so that the way to the link does not change the pair.
  function pointermove(event) {
    const pair = squareAt(event);
    fill(tooltip, isSquare(pair) && pair[0] !== pair[1] && pair.map((place) => duels.teams[place].name).join(outcome(pair)));
  }

  function choose(pair, isByKey) {
    if (isSquare(pair)) step({ [key]: pair.map((place) => duels.teams[place].slug).join() }, isByKey);
  }

  function move(event) {
    if (!ARROWS[event.key] || event.altKey) return;
    event.preventDefault();
    choose((isSquare(chosen()) ? chosen() : [0, 0]).map((place, axis) => place + ARROWS[event.key][axis]), true);
    cursor.scrollIntoView({ block: "nearest" });
    revealSideways(cursor);
  }

  const legend = Object.values(OUTCOMES).map(([name, words]) =>
    html("span", {}, html("i", { class: `swatch ${name}` }), words.replace(/^is | \w+$/g, "")));
  const attributes = { width, height, role: "img", "aria-label": duels.title, pointermove, click: (event) => choose(squareAt(event), false) };
  const matrix = scrolling(duels.title, html("div", { class: "matrix" }, names, svg("svg", attributes, tooltip, paths, labels, cursor)));
  const step = stepper(matrix);
  matrix.addEventListener("keydown", move);
  return figure(duels, id, html("p", { class: "note legend" }, legend), matrix, readout);
}

// One team's details: its scores, where it loses, and its findings.

function Dossiers({ teams }) {
  const options = teams.map(({ who }) => [who.slug, who.name]);
  const picker = html("div", { class: "controls" }, choice("team", "Show", options));
  const details = html("div");
  follow("dossier", ["team"], () => {
    const dossier = setting("team") ? teams.find(({ who }) => who.slug === setting("team")) : teams[0];
    picker.hidden = teams.length === 1 && Boolean(dossier);
    fill(details, dossier && [
      html("h3", {}, isolated(dossier.who.name), remark(dossier.who)),
      dossier.parts.map((part, at) => PARTS[part.part](part, `team.${at}`, "h4"))]);
  });
  return html("div", { class: "dossiers" }, picker, details);
}

// Text, and the views that are made of all these parts. Each part names its function in `part`.

// A piece is a text, a team, or a text with a link.
function piece(each) {
  if (typeof each === "string") return each;
  return each.slug ? teamLink(each) : link(each.link, each.text);
}

function Prose({ pieces }) {
  return html("p", { class: "prose" }, pieces.map(piece));
}

function Terms({ meanings }) {
  const entries = Object.entries(meanings);
  return html("dl", {}, entries.map(([term, meaning]) => [html("dt", {}, term), html("dd", {}, meaning)]));
}

function Folded({ title, parts, is_open }, id) {
  const key = `fold.${id}`;
  const isOpen = () => Boolean(setting(key)) !== is_open;
  function click(event) {
    event.preventDefault();
    change(summary, { [key]: setting(key) ? "" : "1" });
  }
  const [summary, body] = [html("summary", { click }, title), html("div", { class: "parts" })];
  const folded = html("details", { "data-place": id }, summary, body);
  follow(key, [key], () => {
    folded.open = isOpen();
    fill(body, isOpen() && drawn(parts, id));
  });
  return folded;
}

const PARTS = { Prose, Terms, Grid, Scatter, Duels, Compare, Rows, Dossiers, Folded };

function drawn(parts, id) {
  return parts.map((part, place) => PARTS[part.part](part, `${id}.${place}`));
}

const content = JSON.parse(document.getElementById("data").textContent);
const main = document.querySelector("main");
const tabs = new Map(Object.entries(content.views).map(([view, title]) => [view, link({ view }, title)]));
let shownView;

function viewOf(settings) {
  const named = settings.get("view") ?? (settings.has("team") && "team");
  return tabs.has(named) ? named : [...tabs.keys()][0];
}

function drawSection({ id, title, parts }) {
  return html("section", { id, "data-place": id }, html("h2", {}, title), drawn(parts, id));
}

// Shows what the address says: after a link, Back, Forward or a reload, or as it was typed.
async function showAddress({ isJump = false } = {}) {
  cancelNote();
  const [wanted, hash] = [new URLSearchParams(location.hash.slice(1)), location.hash];
  const view = viewOf(wanted);
  const sections = content.sections.filter((section) => section.view === view);
  const focused = document.activeElement;
  if (view !== shownView) {
    [shownView, address, isDrawing] = [undefined, wanted, true];
    followers.clear();
    for (const [name, tab] of tabs) tab.setAttribute("aria-current", name === view && "page");
    if (!segments && sections.some(({ parts }) => parts.some((part) => part.reads_rows))) {
      fill(main, note("Unpacking the rows…"));
      try {
        await loadSegments();
      } catch (error) {
        fill(main, html("p", { class: "problem" }, `This browser cannot unpack the rows: ${error}`));
        return;
      }
      if (location.hash !== hash) return; // The reader has gone on.
    }
    follow("intervals", ["intervals"], () => main.classList.toggle("intervals", Boolean(setting("intervals"))));
    fill(main, sections.map(drawSection));
    document.documentElement.style.scrollPaddingTop = `${barHeight() + 12}px`;
    [shownView, isDrawing] = [view, false];
  }
  adopt(wanted);
  main.querySelectorAll("[aria-sort], .cursor[visibility=visible]").forEach(revealSideways);
  const place = goTo(setting("at"));
  const followed = followedLink();
  followed?.closest(".scroll")?.scrollTo(history.state.sideways, 0);
  const next = followed ?? place ?? (isJump && main.firstChild);
  if (next && (isJump || !focused.isConnected || !main.contains(focused))) focusOn(next);
}

// The link by which the reader left this step, if they have come back to it.
function followedLink() {
  const { place, href } = history.state ?? {};
  const links = places().find((node) => node.dataset.place === place)?.querySelectorAll("a") ?? [];
  return [...links].find((each) => each.getAttribute("href") === href);
}

for (const [slug, name] of Object.entries(content.refused)) refusedTeams.set(slug, name);
fill(document.querySelector("nav"), [...tabs.values()]);
history.scrollRestoration = "manual";
addEventListener("popstate", () => showAddress());
// At another width, the charts are drawn anew and the place is found again.
let width = innerWidth;
addEventListener("resize", () => {
  if (innerWidth === width) return;
  [width, shownView] = [innerWidth, undefined];
  showAddress();
});
showAddress();
