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
