// Draws each section's parts. parts.py has a class for each of these functions.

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
