// The posts in hand, the one that is selected, and the history that undo walks back through.
//
// The queue and the lists are all a `list`: `rows` of post numbers, `posts` by number, and `selected`. Every action
// goes to the selected post. It shows at once, and `sync` then brings the server and the list into step.
import * as outbox from "./outbox.js";
import { ask, myName, randomName } from "./server.js";
import { notify, redraw, state } from "./state.js";
import { say } from "./words.js";

export const LISTS = ["review", "flagged", "labelled", "search"];
const PAGE = 20;
const IDLE_MILLISECONDS = 120_000; // after this long untouched, the page lets colleagues have its posts
const REST_FACTOR = 4; // so polling takes at most a fifth of the time
const LONGEST_REST_MILLISECONDS = 12_000; // the server keeps a page's posts for it for 20 seconds
const SESSION = "moderator.session"; // it outlasts a reload, so that the page does not wait for its own posts

if (!sessionStorage.getItem(SESSION)) sessionStorage.setItem(SESSION, randomName());

let lastTouched = Date.now();
for (const type of ["keydown", "pointerdown", "wheel"]) addEventListener(type, () => (lastTouched = Date.now()), true);

// A page that is closed gives up its posts at once.
addEventListener("pagehide", () => {
  if (state.session)
    ask("next", { session: sessionStorage.getItem(SESSION), active: false }, { keepalive: true }).catch(() => {});
});

export const steps = []; // { list, post, change }, the post as it was before. A skip has no change

export const isQueue = (list = state.list) => list.name === "review";
export const selected = () => LISTS.includes(state.view) && state.list.posts.get(state.list.selected);
export const skipped = () => steps.filter((step) => step.keptOut).map((step) => step.post.number);
const unsaved = () => outbox.waiting().map((change) => change.post);

export function openList(name, options = {}) {
  const only = state.list?.only ?? {};
  state.list = { name, only, words: "", count: PAGE, rows: [], posts: new Map(), selected: null, ...options };
  state.view = name;
  state.choosing = false;
  sync();
}

export function openPost(number) {
  history.pushState(null, "", "#search");
  openList("search", { rows: [number], selected: number });
}

export function showMore({ list } = state) {
  const belongs = (number) => list.name !== "flagged" || !list.posts.get(number).judged;
  Object.assign(list, { count: list.rows.filter(belongs).length + PAGE, searched: false });
  sync();
}

export function offerSkippedAgain() {
  for (const step of steps) step.keptOut = false;
  sync();
}

export function select(number) {
  if (number !== state.list.selected) state.choosing = false;
  state.list.selected = number ?? null;
}

// The categories that `harmful` would name.
export function categoriesOf(post) {
  if (post.chosen) return post.chosen;
  return post.judged && post.label_categories.length
    ? post.label_categories
    : Object.keys(verdictOf(post).categories ?? {});
}

// The stored verdict is the one that was acted on. A post has none until the server has come to it.
export const verdictOf = (post) => (post.verdict && !post.result.error ? post : post.result);

export function toggleCategory(post, name) {
  const before = categoriesOf(post);
  post.chosen = state.session.categories.filter((other) => before.includes(other) !== (other === name));
}

// A search is for one post, so there a label goes to that post alone.
export const standsForFlood = (post) => post.flood_size > 1 && state.list.name !== "search";

export function give(label) {
  const [post, { list }] = [selected(), state];
  if (post.changed) {
    // It changed on the screen, perhaps a moment ago, so this press may have been meant for what was there before.
    notify(say("rejected", post.id, say(`error.${post.changed}`)) + say("pressAgain"));
    post.changed = null;
    return;
  }
  const categories = label === "harmful" ? categoriesOf(post) : [];
  const judgement = { label, categories, labeller: myName(), digest: post.digest, seen_entry: post.entry };
  const change = outbox.add(post, { judgement: { ...judgement, whole_flood: standsForFlood(post) } });
  steps.push({ list, post, change });
  const given = { label, label_categories: categories, labeller: myName(), labelled_at: Date.now() / 1000 };
  list.posts.set(post.number, { ...post, ...given, source: "moderator", judged: true, edited: false, version: null });
  state.notices = state.notices.filter((notice) => !notice.text.endsWith(say("pressAgain")));
  moveOn();
}

export function skip() {
  steps.push({ list: state.list, post: selected(), keptOut: isQueue() });
  moveOn();
}

function moveOn({ list } = state) {
  const next = list.rows[list.rows.indexOf(list.selected) + 1];
  if (isQueue()) list.rows.shift();
  // In a search, the next keys are likely to be meant for the box.
  select(list.name === "search" ? null : next);
  sync();
}

export function undo() {
  const { list, post, change } = steps.pop();
  if (change) outbox.add(post, { undoes: change.id, entries: change.entries });
  if (list !== state.list) history.pushState(null, "", `#${list.name}`);
  Object.assign(state, { list, view: list.name });
  list.posts.set(post.number, { ...post, version: null });
  if (isQueue() || !list.rows.includes(post.number)) list.rows = [...new Set([post.number, ...list.rows])];
  select(post.number);
  sync();
}

export async function restore(post) {
  await ask("restore", { post, labeller: myName() }).catch((error) => notify(say("unrestored", error.message)));
  await sync();
}

// Keeps the rows where they are, and puts each new one before the row that follows it in `order`.
function interleaved(rows, order) {
  const merged = [...rows];
  let place = merged.length;
  for (const number of order.toReversed()) {
    if (merged.includes(number)) place = merged.indexOf(number);
    else merged.splice(place, 0, number);
  }
  return merged;
}

function whatChanged(old, post) {
  if (old.digest !== post.digest) return "post_edited";
  return post.judged && post.entry !== old.entry && post.labeller !== myName() ? "post_judged" : old.changed;
}

function takeIn(list, answer) {
  const pending = unsaved();
  for (const post of answer.posts.filter(({ number }) => !pending.includes(number) || !list.posts.has(number))) {
    const old = list.posts.get(post.number);
    const wasSeen = old?.version && (!isQueue(list) || post.number === list.selected);
    const chosen = old?.digest === post.digest && old.version ? old.chosen : null;
    list.posts.set(post.number, { ...post, chosen, changed: wasSeen && whatChanged(old, post) });
  }
  for (const number of answer.gone) {
    if (number === list.selected && list.posts.has(number)) list.posts.get(number).erased = true;
    else list.posts.delete(number);
  }
  if (isQueue(list)) {
    const done = [...pending, ...skipped(), list.selected];
    list.rows = [list.selected, ...answer.order.filter((number) => !done.includes(number))];
  } else {
    const stays = (number) => list.name !== "labelled" || number === list.selected || list.posts.get(number)?.label;
    // While a flood goes on, the server has ever newer posts to stand for it.
    const floods =
      list.name === "flagged"
        ? list.rows.map((number) => list.posts.get(number)).filter((post) => post?.flood && !post.judged)
        : [];
    const isShown = (number) =>
      floods.some((post) => post.flood === list.posts.get(number)?.flood && post.number !== number);
    list.rows = interleaved(
      list.rows,
      answer.order.filter((number) => !isShown(number)),
    ).filter(stays);
  }
  list.rows = list.rows.filter((number) => list.posts.has(number));
  for (const number of list.posts.keys()) if (!list.rows.includes(number)) list.posts.delete(number);
  if (isQueue(list)) list.selected = list.rows[0] ?? null;
  const { more = list.more, empty, colleague } = answer;
  Object.assign(list, { loaded: true, more, empty, colleague });
}

async function refresh(list) {
  const versions = Object.fromEntries(list.rows.map((number) => [number, list.posts.get(number)?.version ?? ""]));
  const { count, words, selected: showing } = list;
  const asked = { ...list.only, versions };
  if (isQueue(list)) {
    const active = Date.now() - lastTouched < IDLE_MILLISECONDS;
    const reviewer = { session: sessionStorage.getItem(SESSION), labeller: myName(), showing, active };
    const answer = await ask("next", { ...asked, ...reviewer, skip: [...skipped(), ...unsaved()] });
    return takeIn(list, { ...answer, colleague: answer.colleague && { name: answer.colleague, post: showing } });
  }
  // A search may read every post, so it is not repeated.
  const kind = list.searched ? "same" : list.name;
  const answer = await ask("list", { ...asked, kind, count, words });
  list.searched = list.name === "search" && count === list.count;
  takeIn(list, kind === "same" ? { ...answer, more: list.more } : answer);
  if (answer.faults.length) notify(say("unsearched"), { detail: answer.faults.join("\n") });
}

// Runs `job` again if it is asked for while it runs, but never twice at once. A `routine` call is dropped if the job is
// running or was slow last time, so that polling cannot keep a large store busy.
function oneAtATime(job) {
  let running, again, restUntil;
  const loop = async () => {
    for (again = true; again; redraw()) {
      const started = performance.now();
      again = false;
      await job();
      restUntil = performance.now() + Math.min(REST_FACTOR * (performance.now() - started), LONGEST_REST_MILLISECONDS);
    }
    running = null;
  };
  return ({ routine } = {}) => {
    if (routine && (running || performance.now() < restUntil)) return;
    again = true;
    return (running ??= loop());
  };
}

const failureOf = (work) =>
  work.then(
    () => null,
    (error) => (state.session || !state.refusal ? error : null),
  );

const count = oneAtATime(async () => {
  await failureOf(ask("waiting", state.list.only).then((status) => (state.status = status)));
});

export const loadBoards = oneAtATime(async () => {
  await failureOf(ask("boards").then((boards) => (state.boards = boards)));
});

async function signIn() {
  state.session = await ask("session");
  loadBoards();
}

// Saving and loading take turns, so an answer is never older than a change that has left the outbox.
export const sync = oneAtATime(async () => {
  const { failures } = state;
  if (!state.session && !state.refusal) failures.loading = await failureOf(signIn());
  if (!state.session) return;
  failures.saving = await failureOf(outbox.send());
  redraw();
  failures.loading = LISTS.includes(state.view) ? await failureOf(refresh(state.list)) : null;
  count({ routine: true });
});
