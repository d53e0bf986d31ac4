"use strict";

// Children that are strings become text nodes. Nothing on this page is ever parsed as markup.
function build(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value !== undefined) node.setAttribute(name, value);
  }
  node.append(...children.flat().filter((child) => child));
  return node;
}

function html(tag, attributes = {}, ...children) {
  return build(document.createElement(tag), attributes, children);
}

function svg(tag, attributes = {}, ...children) {
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function heading({ title, note }) {
  return [title && html("h3", {}, title), note && html("p", { class: "note" }, note)];
}

function teamLink(who) {
  return html("a", { href: `#team=${who.slug}`, title: who.name }, html("bdi", {}, who.name));
}

function remark(who) {
  return who.remark && html("span", { class: "remark" }, who.remark);
}

function Prose({ text }) {
  return html("p", {}, text);
}

function Grid(grid) {
  const kinds = grid.rows[0]?.cells.map((cell, at) => {
    if (cell.slug) return "who";
    const filled = grid.rows.map((row) => row.cells[at]).filter((entry) => entry.text);
    return filled.some((entry) => entry.sort === undefined) ? "words" : "number";
  }) ?? [];
  const rows = grid.rows.map(({ cells, starts_cluster }) => {
    const marks = [cells.find((cell) => cell.slug)?.kind, starts_cluster && "cluster"];
    const shown = cells.map((cell, at) => gridCell(cell, kinds[at]));
    return { cells, node: html("tr", { class: marks.filter(Boolean).join(" ") }, shown) };
  });
  const body = html("tbody", {}, rows.map((row) => row.node));
  const heads = grid.headings.map((text, at) =>
    html("th", { scope: "col", class: kinds[at] }, html("button", { click: () => sortBy(at) }, text)));
  const table = html("table", {}, html("thead", {}, html("tr", {}, heads)), body);

  function sortBy(at) {
    const was = heads[at].getAttribute("aria-sort");
    const lowFirst = kinds[at] !== "number" || /^(Rank|Consensus)/.test(grid.headings[at]);
    const ascending = was ? was === "descending" : lowFirst;
    const key = ({ cells }) => (kinds[at] === "number" ? cells[at].sort : cells[at].name ?? cells[at].text);
    const order = (a, b) => (typeof a === "number" ? a - b : a.localeCompare(b));
    const filled = rows.filter((row) => key(row) !== undefined);
    filled.sort((a, b) => (ascending ? 1 : -1) * order(key(a), key(b)));
    const sorted = [...filled, ...rows.filter((row) => key(row) === undefined)];
    body.append(...sorted.map((row) => row.node));
    heads.forEach((head) => head.removeAttribute("aria-sort"));
    heads[at].setAttribute("aria-sort", ascending ? "ascending" : "descending");
    // A cluster line is true only in the order of the ranking.
    const kept = rows.filter((row) => key(row) !== undefined);
    table.classList.toggle("resorted", filled.some((row, place) => row !== kept[place]));
  }

  return html("div", { class: "grid" }, heading(grid), html("div", { class: "scroll" }, table));
}

function gridCell(cell, kind) {
  if (cell.slug) return html("td", { class: kind }, html("div", {}, teamLink(cell), " ", remark(cell)));
  const shaded = cell.shade !== undefined;
  const marks = {
    [kind]: true, shaded, leading: cell.rank <= 3, best: cell.rank === 1, long: cell.text?.length > 24,
    fine: /^\d\.\d{4}$/.test(cell.text),
  };
  const attributes = {
    class: Object.keys(marks).filter((mark) => marks[mark]).join(" "),
    title: cell.hint && (cell.text ? `95% interval ${cell.hint}` : cell.hint),
    style: shaded ? `--shade: ${Math.round(100 * cell.shade)}%` : undefined,
  };
  return html("td", attributes, cell.text ?? "–");
}
