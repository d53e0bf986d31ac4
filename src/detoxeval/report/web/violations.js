function Violations({ note, rows, sources }) {
  const PAGE = 20;
  const facets = [["team", "All teams"], ["lang", "All languages"], ["relations", "All relations"], ["kind", "All likely errors"]];
  const selects = facets.map(([key, all]) => {
    const values = [...new Set(rows.flatMap((row) => row[key]))].sort();
    const options = [html("option", { value: "" }, all), ...values.map((value) => html("option", { value }, value))];
    return html("select", { "aria-label": all, change: () => show(shown && PAGE) }, options);
  });
  const [cards, more] = [html("div"), html("button", { click: () => show(shown + PAGE) })];
  let shown = 0;

  function show(number) {
    shown = number;
    const fits = (row) => facets.every(([key], at) => ["", row[key]].flat().includes(selects[at].value));
    const matching = rows.filter(fits);
    cards.replaceChildren(...matching.slice(0, shown).map((row) =>
      exampleCard({ ...row, scores: `${row.team} · ${row.scores} · likely error: ${row.kind}` }, { sources, references: {} })));
    const left = matching.length - cards.children.length;
    more.textContent = !matching.length ? "No such rows" : `Show ${Math.min(PAGE, left)} of ${left}${shown ? " more" : " (they may offend)"}`;
    more.disabled = !left;
    more.hidden = matching.length > 0 && !left;
  }

  show(0);
  return html("div", { class: "violations" }, heading({ note }), html("div", { class: "controls" }, selects), cards, html("div", { class: "controls" }, more));
}
