// What every part is built from: elements, the address with the reader's place, and the controls.
"use strict";

// Elements. Nothing on this page is ever parsed as markup.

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

// What the terms above it mean.
function termsNote(terms) {
  const entries = Object.entries(terms);
  return entries.length > 0 && note(entries.map(([term, meaning]) => [html("b", {}, `${term}:`), ` ${meaning} `]));
}

// A name or a text of a user's, whose direction must not reorder the words around it.
function isolated(text) {
  return html("bdi", {}, text);
}

// A box whose content may be wider than the page, which it then says. The keyboard can scroll it.
function scrolling(label, content) {
  return html("div", { class: "wide" },
    html("p", { class: "note sideways" }, "Scroll sideways for more ↔"),
    html("div", { class: "scroll", tabindex: 0, role: "group", "aria-label": label }, content));
}

function teamLink(who) {
  return link({ view: "team", team: who.slug }, isolated(who.name));
}

function remark(who) {
  return who.remark && html("span", { class: "remark" }, who.remark);
}

function listed(items) {
  return items.map((item, at) => [at > 0 && ", ", item]);
}

function counted(number, noun) {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}

// dir="auto" goes by the first letter, and an Arabic post often begins with a Latin @name.
function direction(text) {
  const count = (letters) => text.match(letters)?.length ?? 0;
  return 4 * count(/[\p{sc=Arabic}\p{sc=Hebrew}\p{sc=Syriac}\p{sc=Thaana}]/gu) > count(/\p{L}/gu) ? "rtl" : "ltr";
}

// The address holds, after the '#', every setting and the reader's place. So a reload keeps them,
// a link shares them, and Back undoes one step. Controls only change it, and the parts follow it.

let address = new URLSearchParams();
const followers = new Map();

function setting(key) {
  return address.get(key) ?? "";
}

// Calls `redraw` now, and whenever one of `keys` changes. A later follower of that name replaces it.
function follow(name, keys, redraw) {
  followers.set(name, { keys, redraw });
  redraw();
}

// The address with some settings changed. An empty value removes its key.
function changed(settings) {
  const next = new URLSearchParams(address);
  for (const [key, value] of Object.entries(settings)) {
    if (value === "") next.delete(key);
    else next.set(key, value);
  }
  return next;
}

// `method` is "pushState" for a new step, and "replaceState" to correct the last one.
function record(method, next, state = null) {
  history[method](state, "", `${location.href.split("#")[0]}#${next}`);
}

function adopt(next) {
  const previous = address;
  address = next;
  for (const { keys, redraw } of [...followers.values()]) {
    if (keys.some((key) => previous.get(key) !== next.get(key))) redraw();
  }
  markWideBoxes();
}

// A step by a control, which stays where it is on the screen. With `amend`, it is part of the last.
function change(control, settings, { amend = false } = {}) {
  notePlace();
  const [next, top] = [changed(settings), control.getBoundingClientRect().top];
  record(amend ? "replaceState" : "pushState", next);
  adopt(next);
  scrollBy(0, control.getBoundingClientRect().top - top);
  notePlace();
}

const NO_FILTER = /^(texts$|intervals$|(sort|fold|pair)\.)/;

// A link to a view's top, or to the place `at`. It drops the filters that could hide what it promises.
function link(settings, ...children) {
  function click(event) {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    notePlace();
    const left = { place: node.closest("[data-place]")?.dataset.place, href, sideways: node.closest(".scroll")?.scrollLeft };
    record("replaceState", address, left);
    const hasFilters = ["rows", "compare"].includes(settings.view) && !node.closest("nav");
    const filters = [...address.keys()].filter((key) => hasFilters && !NO_FILTER.test(key));
    const next = changed({ ...Object.fromEntries(filters.map((key) => [key, ""])), at: "", ...settings });
    const isHere = !setting("at") && node.getAttribute("aria-current") === "page";
    record(isHere ? "replaceState" : "pushState", next);
    showAddress({ isJump: true });
  }
  const href = `#${new URLSearchParams(Object.entries(settings).filter(([, value]) => value !== ""))}`;
  const node = html("a", { href, click }, children);
  return node;
}

// The reader's place is "NAME~SHARE": an element with a `data-place`, and how much of it is above
// the bar's lower edge. Unlike a number of pixels, that means the same on another screen.

let isDrawing = false;
let placeTimer;

function places() {
  return [...document.querySelectorAll("[data-place]")];
}

function barHeight() {
  return document.querySelector("nav").offsetHeight;
}

function currentPlace() {
  let [name, nearest] = ["", { top: -Infinity }];
  for (const node of places()) {
    const box = node.getBoundingClientRect();
    if (box.height && box.top <= barHeight() + 1 && box.top > nearest.top) [name, nearest] = [node.dataset.place, box];
  }
  return name && `${name}~${((barHeight() - nearest.top) / nearest.height).toFixed(4)}`;
}

function cancelNote() {
  clearTimeout(placeTimer);
  placeTimer = undefined;
}

function notePlace() {
  cancelNote();
  if (isDrawing) return;
  const at = scrollY ? currentPlace() : "";
  if (at === setting("at")) return;
  address = changed({ at });
  record("replaceState", address, history.state);
}

// Scrolls to a place, and gives its element. Without one, it scrolls to the top.
function goTo(at) {
  const [, name, share = 0] = at.match(/^(.*?)(?:~(-?[\d.]+))?$/s);
  const node = places().find((each) => each.dataset.place === name);
  const box = node?.getBoundingClientRect();
  scrollTo(0, box ? Math.round(scrollY + box.top + share * box.height - barHeight()) : 0);
  return node;
}

// So that Tab goes on from there.
function focusOn(node) {
  if (node.tabIndex < 0) node.tabIndex = -1;
  node.focus({ preventScroll: true });
}

function markWideBoxes() {
  for (const box of document.querySelectorAll(".scroll")) {
    box.parentNode.classList.toggle("overflowing", box.scrollWidth > box.clientWidth + 1);
  }
}

// Brings a sorted column, or a chosen square, into its box's visible part.
function revealSideways(node) {
  const box = node.closest(".scroll");
  const [inner, outer] = [node.getBoundingClientRect(), box.getBoundingClientRect()];
  const names = node.matches(".named") ? 0 : box.querySelector(".named")?.offsetWidth ?? 0;
  if (inner.right > outer.right || inner.left < outer.left + names) box.scrollLeft += inner.right - outer.right + 2;
}

// Not at every event, since Safari allows only so many changes of the address.
addEventListener("scroll", () => { placeTimer ??= setTimeout(notePlace, 350); });
addEventListener("scrollend", notePlace);

// Controls, each of which shows and changes one key of the address.

const refusedTeams = new Map();

// Gives a function that takes a step from `control`. A run of keys pressed in it is one step.
function stepper(control) {
  let isRun = false;
  const end = () => { isRun = false; };
  control.addEventListener("focusout", end);
  control.addEventListener("pointerdown", end);
  control.addEventListener("keydown", ({ key }) => key === "Enter" && end());
  return (settings, isByKey) => {
    change(control, settings, { amend: isRun && isByKey && history.state?.isRun });
    record("replaceState", address, { isRun: isByKey });
    isRun = isByKey;
  };
}

// `options` are pairs of a value and its text, and the first stands for no value in the address.
// `further` gives the other settings to make with a new value.
function choice(key, label, options, further = () => ({})) {
  const select = html("select", {}, options.map(([value, text]) => html("option", { value }, text)));
  const step = stepper(select);
  let isByKey = false;
  select.addEventListener("keydown", () => { isByKey = true; });
  select.addEventListener("pointerdown", () => { isByKey = false; });
  select.addEventListener("change", () => step({ ...further(select.value), [key]: select.value }, isByKey));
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
  return [isolated(refusedTeams.get(value)), " was refused, so it has no scores. ",
    link({ view: "standings", at: "refused" }, "See why")];
}

// A key that is on or off. `name` tells it from other buttons for the same key.
function toggle(name, key, textWhenOff, textWhenOn) {
  const button = html("button", { click: () => change(button, { [key]: setting(key) ? "" : "1" }) });
  follow(`toggle ${name}`, [key], () => fill(button, setting(key) ? textWhenOn : textWhenOff));
  return button;
}

function searchBox(key, label, further) {
  const input = html("input", { type: "search" });
  const step = stepper(input);
  input.addEventListener("input", () => step({ [key]: input.value, ...further() }, true));
  follow(`search ${key}`, [key], () => {
    if (input.value !== setting(key)) input.value = setting(key);
    input.dir = direction(input.value);
  });
  return html("label", {}, html("small", {}, label), input);
}

// Shows a long list a page at a time, under the key `key`, with the buttons above and below it.
function pager(key, size) {
  let [current, last] = [1, 1];
  const button = (by) => html("button", { click: () => turn(by) }, by < 0 ? "Previous" : "Next");
  const [above, below] = [0, 1].map(() => html("div", { class: "controls pager" }, button(-1), html("span"), button(1)));
  const list = html("div");
  const node = html("div", { "data-place": key }, above, list, below);

  function turn(by) {
    if (current + by < 1 || current + by > last) return;
    const isBelow = above.getBoundingClientRect().top < barHeight();
    change(above, { [key]: current + by });
    if (isBelow) {
      goTo(key);
      focusOn(above.children[1 + by]);
      notePlace();
    }
  }

  function show(items, draw) {
    last = Math.max(1, Math.ceil(items.length / size));
    current = Math.min(last, Math.max(1, Number.parseInt(setting(key), 10) || 1));
    for (const buttons of [above, below]) {
      const [back, count, forth] = buttons.children;
      fill(count, `Page ${current.toLocaleString("en")} of ${last.toLocaleString("en")}`);
      // A button that is really disabled would drop the focus.
      back.setAttribute("aria-disabled", current === 1);
      forth.setAttribute("aria-disabled", current === last);
      buttons.hidden = last === 1;
    }
    fill(list, [...items.slice((current - 1) * size, current * size)].map(draw));
  }

  return { node, show };
}
