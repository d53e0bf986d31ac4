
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

function exampleCard(example, { sources, references }) {
  const [source, reference] = [sources[example.row], references[example.row]];
  // The task's "hin" is Hindi in Latin letters.
  const lang = example.lang === "hin" ? "hi-Latn" : example.lang;
  const [removed, added] = edit(source, example.output);
  const column = (title, text, nodes) =>
    html("div", { dir: direction(text) }, html("small", {}, title),
      text.trim() ? html("p", { lang }, nodes) : html("p", { class: "note" }, "(empty)"));
  return html("div", { class: "example" },
    html("p", { class: "note" }, `Row ${example.row} · ${example.scores}`),
    html("div", { class: "texts" },
      column("Source", source, removed),
      column("Output", example.output, added),
      reference && column("Reference", reference, edit(source, reference)[1])));
}

function Dossiers(dossiers) {
  const { teams, languages } = dossiers;
  const choice = (label, options, change) =>
    html("select", { "aria-label": label, change }, options.map(([value, text]) => html("option", { value }, text)));
  const team = choice("Team", teams.map(({ who }) => [who.slug, who.name]), () => {
    location.hash = `team=${team.value}`;
  });
  const language = choice("Language", [["", "All languages"], ...Object.entries(languages)], showExamples);
  const reveal = html("button", { click: () => { revealed = !revealed; showExamples(); } });
  const [details, cards] = [html("div"), html("div")];
  const rows = html("div", {}, html("h3", {}, "Worst and best rows"), html("div", { class: "controls" }, language, reveal), cards);
  const chosen = () => teams[team.selectedIndex];
  let revealed = false;

  function showExamples() {
    reveal.textContent = revealed ? "Hide the texts" : "Show the texts (they may offend)";
    const inLanguage = chosen().examples.filter((example) => [example.lang, ""].includes(language.value));
    const group = (title, best) => [
      html("h4", {}, title),
      ...inLanguage.filter((example) => example.best === best).slice(0, 10).map((example) => exampleCard(example, dossiers))];
    const shown = () => (inLanguage.length ? [...group("Worst", false), ...group("Best", true)] : [html("p", {}, "No rows to show.")]);
    cards.replaceChildren(...(revealed ? shown() : []));
  }

  function show() {
    const { who, parts, examples } = chosen();
    details.replaceChildren(html("h3", {}, html("bdi", {}, who.name), remark(who)), ...parts.map(Grid));
    rows.hidden = !examples.length;
    showExamples();
  }

  function follow() {
    const wanted = teams.find(({ who }) => location.hash === `#team=${who.slug}`);
    if (!wanted) return;
    team.value = wanted.who.slug;
    show();
    node.scrollIntoView();
  }

  const node = html("div", { class: "dossiers" }, teams.length > 1 && html("div", { class: "controls" }, team), details, rows);
  show();
  addEventListener("hashchange", follow);
  addEventListener("load", follow);
  // A second click on the same name changes no address, and must still lead here.
  addEventListener("click", (event) => event.target.closest("a")?.hash === location.hash && follow());
  return node;
}
