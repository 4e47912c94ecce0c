// Joins the views to the address bar, the keys and the buttons.
import { $, showAlert } from "./dom.js";
import * as judging from "./judging.js";
import { Models } from "./models.js";
import * as outbox from "./outbox.js";
import { key } from "./server.js";
import { List, Queue, Trial } from "./views.js";
import { language, say } from "./words.js";

const KEYS = { 1: "harmful", 2: "harmless", 3: "unsure", s: "skip", u: "undo", j: "down", k: "up" };
const POLL_MILLISECONDS = 2000;
const VIEWS = {
  review: () => new Queue(),
  flagged: () => new List("flagged", redraw),
  labelled: () => new List("labelled", redraw),
  search: () => new List("search", redraw),
  try: () => new Trial(),
  models: () => new Models(),
};

const all = (selector) => document.querySelectorAll(selector);
let view, viewName;
let locked = false;

function redraw({ load } = {}) {
  if (load) reload();
  const parts = locked ? [] : view.draw();
  const content = $("#content");
  // Cards that stay are left in place, which keeps their scrolling and any selected text.
  for (const old of [...content.children]) if (!parts.includes(old)) old.remove();
  for (const [place, part] of parts.entries()) {
    if (content.children[place] !== part) content.insertBefore(part, content.children[place] ?? null);
  }
  content.className = viewName;
  $("#recent").replaceChildren(...judging.recentLabels());
  $("#sign-in").hidden = !locked;
  for (const part of all("[data-views]")) part.hidden = locked || !part.dataset.views.split(" ").includes(viewName);
  for (const button of all("[data-action]")) button.disabled = !isPossible(button.dataset.action);
}

// One load at a time for each view, so that an old answer never replaces a newer one.
async function reload() {
  const own = view;
  own.stale = true;
  if (own.loading) return;
  own.loading = true;
  while (own.stale && own === view) {
    own.stale = false;
    const failure = await own.load().catch((error) => error);
    showAlert("#unloaded", failure && !locked ? say("unloaded", failure.message) : "");
    redraw();
  }
  own.loading = false;
}

function open() {
  // The link that `serve` shows. A browser never sends this part of an address, and it is taken out of the history.
  if (location.hash.startsWith("#key=")) {
    key.set(location.hash.slice("#key=".length));
    locked = false;
    history.replaceState(null, "", location.pathname);
  }
  const wanted = location.hash.slice(1);
  viewName = Object.hasOwn(VIEWS, wanted) ? wanted : "review";
  view = VIEWS[viewName]();
  for (const link of all("nav a")) link.ariaCurrent = link.hash === `#${viewName}` ? "page" : null;
  redraw({ load: true });
}

function isPossible(action) {
  return !locked && Boolean(action === "undo" ? view.undo && judging.canUndo() : view.post);
}

function act(action) {
  if (!isPossible(action)) return;
  if (action === "up" || action === "down") view.move?.(action === "up" ? -1 : 1);
  else if (action === "undo" || action === "skip") view[action]();
  else view.give(action);
  redraw({ load: action === "skip" && view instanceof Queue });
}

function actionOf(event) {
  // With an IME on, `key` is "Process" or a kana; `code` still says which key it was.
  const typed = /^[ -~]$/.test(event.key) ? event.key : /^(?:Key|Digit|Numpad)(.)$/.exec(event.code)?.[1];
  return /^(Arrow|Page|End)/.test(event.key) ? undefined : KEYS[typed?.toLowerCase()];
}

addEventListener("keydown", (event) => {
  if (event.target.closest?.("input, textarea") || event.ctrlKey || event.metaKey || event.altKey) return;
  const action = actionOf(event);
  if (!action) return;
  event.preventDefault();
  // A key that is held down must not label posts that nobody has read.
  if (!event.repeat || action === "up" || action === "down") act(action);
});

$("#actions").onclick = (event) => {
  const button = event.target.closest("button");
  if (!button) return;
  if (event.detail) button.blur(); // or the space bar, pressed to scroll, would label the next post
  act(button.dataset.action);
};
$("#search-form").onsubmit = (event) => {
  event.preventDefault();
  $("#words").blur();
  open();
};
$("#sign-in").onsubmit = (event) => {
  event.preventDefault();
  key.set($("#key").value.trim());
  event.target.reset();
  locked = false;
  outbox.send();
  open();
};
$("#trial").oninput = reload;
$("#unloaded button").onclick = reload;

addEventListener("keyneeded", () => {
  locked = true;
  $("#wrong-key").hidden = !key.get();
  redraw();
  $("#key").focus();
});
addEventListener("hashchange", () => {
  open();
  $({ search: "#words", try: "#trial" }[viewName] ?? "body").focus();
});
outbox.events.addEventListener("saved", () => {
  redraw({ load: view instanceof Queue });
  view.count?.().catch(() => {}); // the counts can wait for the next load
});
setInterval(() => {
  const wanting = view instanceof Queue && !view.post;
  if (wanting && !locked && !document.hidden) reload();
}, POLL_MILLISECONDS);

document.documentElement.lang = language;
for (const part of all("[data-say]")) part.textContent = say(part.dataset.say);
for (const box of all("[data-hint]")) box.placeholder = box.ariaLabel = say(box.dataset.hint);
open();
outbox.send();
