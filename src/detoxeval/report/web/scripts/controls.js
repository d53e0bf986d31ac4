// What every part is built from: elements, the address, and the controls that change it.
"use strict";

// Builds the page's elements. Nothing on this page is ever parsed as markup.

// An attribute that is a function is a listener. Children that are strings become text nodes.
function build(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value !== undefined) node.setAttribute(name, value);
  }
  fill(node, ...children);
  return node;
}

// Replaces a node's children. Those that are absent or false are left out.
function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter((child) => child));
}

function html(tag, attributes = {}, ...children) {
  return build(document.createElement(tag), attributes, children);
}

function svg(tag, attributes = {}, ...children) {
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function note(...children) {
  return html("p", { class: "note" }, children);
}

function heading(part, tag = "h3") {
  return [part.title && html(tag, {}, part.title), part.note && note(part.note)];
}

// A box whose content may be wider than the page. The keyboard can scroll it too.
function scrolling(label, content) {
  return html("div", { class: "scroll", tabindex: 0, role: "group", "aria-label": label }, content);
}

function teamLink(who) {
  return link({ team: who.slug, at: "teams" }, html("bdi", {}, who.name));
}

function remark(who) {
  return who.remark && html("span", { class: "remark" }, who.remark);
}

function counted(number, noun) {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}

function signed(number, decimals) {
  return `${number < 0 ? "−" : "+"}${Math.abs(number).toFixed(decimals)}`;
}

function Prose({ text }) {
  return html("p", {}, text);
}

function Terms({ meanings }) {
  const entries = Object.entries(meanings);
  return html("dl", {}, entries.map(([term, meaning]) => [html("dt", {}, term), html("dd", {}, meaning)]));
}

// The whole view lives in the address, after the '#'. So a reload keeps it, a link shares it, and
// Back undoes one step. Controls only change the address, and parts of the page follow it.

let view = new URLSearchParams();
const followers = new Map();
const rowKeys = new Set();
let enteredAt = 0;

function setting(key) {
  return view.get(key) ?? "";
}

// Calls `redraw` now, and whenever one of `keys` changes. A later follower of that name replaces it.
function follow(name, keys, redraw) {
  followers.set(name, { keys, redraw });
  redraw();
}

// Takes one step. An empty value removes its key. With `amend`, it corrects the last step instead.
function change(settings, { amend = false } = {}) {
  const next = new URLSearchParams(view);
  for (const [key, value] of Object.entries(settings)) {
    if (value === "") next.delete(key);
    else next.set(key, value);
  }
  const address = `#${next}`;
  if (amend) location.replace(address);
  else location.hash = address;
  adopt(next);
}

// As `change`, for a control: the address also gets its section, to which a reload then returns.
function changeFrom(control, settings, options) {
  change({ ...settings, at: control.closest("section").id }, options);
}

// With `alone`, the link first drops the filters of the rows, which could hide what it promises.
function link({ alone, ...settings }, ...children) {
  function click(event) {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    const dropped = alone ? [...rowKeys].map((key) => [key, ""]) : [];
    change({ ...Object.fromEntries(dropped), ...settings });
    enter(settings.at);
  }
  const filled = Object.entries(settings).filter(([, value]) => value !== "");
  return html("a", { href: `#${new URLSearchParams(filled)}`, click }, children);
}

// Brings a section into sight, and moves the focus there so that Tab goes on from it.
function enter(id) {
  const title = document.getElementById(id)?.querySelector("h2");
  title?.focus({ preventScroll: true });
  title?.scrollIntoView();
  enteredAt = scrollY;
}

function adopt(next) {
  const previous = view;
  view = next;
  for (const { keys, redraw } of [...followers.values()]) {
    if (keys.some((key) => previous.get(key) !== next.get(key))) redraw();
  }
}

function addressedView() {
  const text = location.hash.slice(1);
  const next = new URLSearchParams(text && !text.includes("=") ? { at: text } : text);
  if (next.has("team") && !next.has("at")) next.set("at", "teams");
  return next;
}

// Back, Forward, or an address that was typed.
addEventListener("hashchange", () => {
  const section = setting("at");
  adopt(addressedView());
  if (setting("at") !== section) enter(setting("at"));
});

// Controls, each of which shows and changes one key of the address.

const refusedTeams = new Map();

// `options` are pairs of a value and its text, and the first stands for no value in the address.
// `resets` are further settings to make with any change.
function choice(key, label, options, resets = {}) {
  const select = html("select", {}, options.map(([value, text]) => html("option", { value }, text)));
  select.addEventListener("change", () => changeFrom(select, { [key]: select.value, ...resets }));
  const problem = html("span", { class: "problem", role: "status" });
  follow(`choice ${key}`, [key], () => {
    select.value = setting(key) || options[0][0];
    fill(problem, select.selectedIndex < 0 && absence(setting(key)));
  });
  return html("span", {}, html("label", {}, html("small", {}, label), select), problem);
}

// Why the address names something that a control does not have.
function absence(value) {
  if (!refusedTeams.has(value)) return `The address names “${value}”, which is not on this page.`;
  return [html("bdi", {}, refusedTeams.get(value)), " was refused, so it has no scores. ",
    link({ at: "refused" }, "See why")];
}

// A key that is on or off. `name` tells it from other buttons for the same key.
function toggle(name, key, textWhenOff, textWhenOn) {
  const button = html("button", { click: () => changeFrom(button, { [key]: setting(key) ? "" : "1" }) });
  follow(`toggle ${name}`, [key], () => fill(button, setting(key) ? textWhenOn : textWhenOff));
  return button;
}

function textsToggle(name) {
  return toggle(name, "texts", "Show the texts (they may offend)", "Hide the texts");
}

// All that is typed without leaving the box is one step.
function searchBox(key, label, resets) {
  const input = html("input", { type: "search" });
  let lastTyped = null;
  input.addEventListener("input", () => {
    const amend = lastTyped === location.hash;
    changeFrom(input, { [key]: input.value, ...resets }, { amend });
    lastTyped = location.hash;
  });
  input.addEventListener("blur", () => { lastTyped = null; });
  follow(`search ${key}`, [key], () => {
    if (input.value !== setting(key)) input.value = setting(key);
  });
  return html("label", {}, html("small", {}, label), input);
}

// Shows a long list a page at a time, under the key `key`.
function pager(key, size) {
  let [current, last] = [1, 1];
  const place = html("span");
  const step = (by) => html("button", { click: () => turn(by) }, by < 0 ? "Previous" : "Next");
  const [back, forth] = [step(-1), step(1)];
  const node = html("div", { class: "controls" }, back, place, forth);

  function turn(by) {
    if (current + by >= 1 && current + by <= last) changeFrom(node, { [key]: current + by });
  }

  function pageOf(items) {
    last = Math.max(1, Math.ceil(items.length / size));
    current = Math.min(last, Math.max(1, Number.parseInt(setting(key), 10) || 1));
    fill(place, `Page ${current.toLocaleString("en")} of ${last.toLocaleString("en")}`);
    // A button that is really disabled would drop the focus.
    back.setAttribute("aria-disabled", current === 1);
    forth.setAttribute("aria-disabled", current === last);
    node.hidden = last === 1;
    return [...items.slice((current - 1) * size, current * size)];
  }

  return { node, pageOf };
}
