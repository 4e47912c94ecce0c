// The tabs that hold posts, and the keys and buttons that act on the selected one.
import { CATEGORY_KEYS, Card, LabelBadge, needsHelp } from "./card.js";
import * as outbox from "./outbox.js";
import { html, redraw, state } from "./state.js";
import { say, sayCategories } from "./words.js";
import * as work from "./work.js";

const KEYS = { 1: "harmful", 2: "harmless", 3: "unsure", s: "skip", u: "undo", c: "choose", j: "down", k: "up" };
const REST_MILLISECONDS = 500; // the usual limit of a double click
const RECENT = 5;

const cardOf = (number) => document.querySelector(`.post[data-number="${number}"]`);

// Whether half of the card shows, or it fills half of the screen.
function isInSight(number) {
  const card = cardOf(number)?.getBoundingClientRect();
  if (!card) return false;
  const [top, bottom] = [
    document.querySelector("#alerts").offsetHeight,
    document.querySelector("#actions").getBoundingClientRect().top,
  ];
  return Math.min(card.bottom, bottom) - Math.max(card.top, top) >= Math.min(card.height, bottom - top) / 2;
}

function dropHiddenSelection() {
  if (!work.selected() || work.isQueue() || isInSight(state.list.selected)) return;
  work.select(null);
  redraw();
}

function showSelection() {
  redraw();
  if (work.isQueue()) scrollTo(0, 0);
  else cardOf(state.list.selected)?.scrollIntoView({ block: "nearest" });
}

function move(step) {
  const { rows, selected } = state.list;
  if (!work.isQueue())
    work.select(
      work.selected() ? (rows[rows.indexOf(selected) + step] ?? selected) : (rows.find(isInSight) ?? rows[0]),
    );
}

const isPossible = (action) =>
  action === "undo" ? work.steps.length > 0 : ["up", "down"].includes(action) || work.selected();

function act(action) {
  dropHiddenSelection();
  if (!isPossible(action)) return;
  if (action === "up" || action === "down") move(action === "up" ? -1 : 1);
  else if (action === "choose") state.choosing = true;
  else if (action === "undo" || action === "skip") work[action]();
  else work.give(action);
  showSelection();
}

// With an IME on, `key` is "Process" or a kana; `code` still says which key it was.
function characterOf({ key, code }) {
  if (/^[ -~]$/.test(key)) return key.toLowerCase();
  return key.length === 1 || key === "Process" ? /^(?:Key|Digit|Numpad)(.)$/.exec(code)?.[1].toLowerCase() : undefined;
}

addEventListener("keydown", (event) => {
  // A key that is held down must not label posts that nobody has read.
  if (event.repeat && event.key === "Enter" && event.target.closest?.("button")) event.preventDefault();
  if (event.target.closest?.("input, textarea, select") || event.ctrlKey || event.metaKey || event.altKey) return;
  if (!state.session || !work.LISTS.includes(state.view)) return;
  const character = characterOf(event);
  const category = state.choosing && work.selected() && state.session.categories[CATEGORY_KEYS.indexOf(character)];
  const action = KEYS[character];
  if (!category && !action && event.key !== "Escape") return;
  event.preventDefault();
  if (event.repeat && (category || !["up", "down"].includes(action))) return;
  if (category) work.toggleCategory(work.selected(), category);
  else if (action) act(action);
  else state.choosing = false;
  redraw();
});
addEventListener("scroll", dropHiddenSelection);

function press(event, action) {
  if (event.detail) {
    // A click or a tap. The second of a double one would go to a post that nobody has read.
    event.currentTarget.blur(); // or the space bar, pressed to scroll, would label the next post
    if (state.resting || event.detail > 1) return;
    state.resting = true;
    setTimeout(() => ((state.resting = false), redraw()), REST_MILLISECONDS);
  }
  act(action);
  redraw();
}

export function Actions() {
  const post = work.selected();
  const helps = post && needsHelp(post);
  const button = (action, words = say(action), note = "") => html`
    <button class=${helps && action === "harmful" ? "caring" : action} data-action=${action} disabled=${!isPossible(action)}
      aria-disabled=${state.resting || null} onClick=${(event) => press(event, action)}>
      <span><kbd>${Object.keys(KEYS)
        .find((key) => KEYS[key] === action)
        .toUpperCase()}</kbd>${words}</span>
      ${note && html`<small>${note}</small>`}
    </button>`;
  return html`
    <footer id="actions">
      ${!post && !work.isQueue() && state.list.rows.length > 0 && html`<p class="quiet">${say("selectFirst")}</p>`}
      ${helps ? button("harmful", say("help"), say("staysUp"))
        : button("harmful", undefined, post && sayCategories(work.categoriesOf(post)))}
      ${["harmless", "unsure", "skip", "undo"].map((action) => button(action))}
    </footer>`;
}

export function Choice({ name, value, options, words = (option) => option, onChange }) {
  const change = ({ target }) => {
    if (target.dataset.pointed) target.blur(); // which gives the keys back to the posts
    onChange(target.value || undefined);
    redraw();
  };
  const note = (event) => (event.currentTarget.dataset.pointed = event.type === "pointerdown" ? "yes" : "");
  return html`
    <select name=${name} class=${value ? "set" : ""} aria-label=${say(name)} value=${value ?? ""}
      onChange=${change} onPointerDown=${note} onKeyDown=${note}>
      <option value="">${say(`any.${name}`)}</option>
      ${options.map((option) => html`<option key=${option} value=${option}>${words(option)}</option>`)}
    </select>`;
}

function Filters() {
  const { name, only, words } = state.list;
  const set = (change) => work.openList(name, { words, only: { ...only, ...change } });
  const sites = Object.keys(state.boards);
  const boards = [...new Set(only.site ? state.boards[only.site] : Object.values(state.boards).flat())];
  return html`
    <div class="row filters" onFocusIn=${() => work.loadBoards({ routine: true })}>
      ${
        (sites.length > 1 || only.site) &&
        html`
        <${Choice} name="site" value=${only.site} options=${sites} onChange=${(site) => set({ site, board: undefined })} />`
      }
      ${boards.length > 0 && html`
        <${Choice} name="board" value=${only.board} options=${boards} onChange=${(board) => set({ board })} />`}
      <${Choice} name="category" value=${only.category} options=${state.session.categories}
        words=${(category) => say(`category.${category}`)} onChange=${(category) => set({ category })} />
    </div>`;
}

function Search() {
  const submit = (event) => {
    event.preventDefault();
    const box = event.target.elements.words;
    // The box keeps the keys, so that typing the next id labels nothing. On a phone, the keyboard would hide the posts.
    if (matchMedia("(pointer: coarse)").matches) box.blur();
    else box.select();
    work.openList("search", { words: box.value.trim() });
    redraw();
  };
  return html`
    <form class="row" role="search" onSubmit=${submit}>
      <input id="words" data-first type="search" required aria-label=${say("searchHint")} placeholder=${say("searchHint")}
        onFocus=${() => (work.select(null), queueMicrotask(redraw))} />
      <button>${say("search")}</button>
    </form>`;
}

function Nothing() {
  const { name, loaded, empty, words, only } = state.list;
  if (name === "search" && !words) return null;
  if (!loaded) return html`<p class="notice">${say("loading")}</p>`;
  if (!work.isQueue()) return html`<p class="notice">${say("noneFound")}</p>`;
  const skipped = work.skipped().length;
  return html`
    <p class="notice">${say(empty ? "noneStored" : Object.values(only).some(Boolean) ? "noneFiltered" : "noneWaiting")}</p>
    ${skipped > 0 && html`<button onClick=${work.offerSkippedAgain}>${say("skippedAgain", skipped)}</button>`}`;
}

function Recent() {
  const given = work.steps
    .filter(({ change }) => change && !change.rejected)
    .slice(-RECENT)
    .reverse();
  return (
    given.length > 0 &&
    html`
    <section id="recent">
      <h2>${say("recent")}</h2>
      <ul>
        ${given.map(
          ({ post, change }) => html`
          <li key=${change.id}>
            <${LabelBadge} label=${change.judgement.label} /><bdi lang="ja">${post.text.slice(0, 200)}</bdi>
            ${outbox.waiting().includes(change) && html`<span class="quiet pending">${say("saving")}</span>`}
          </li>`,
        )}
      </ul>
    </section>`
  );
}

export function Posts() {
  const { name, rows, posts, selected, more } = state.list;
  const shown = rows.slice(0, work.isQueue() ? 1 : undefined).filter((number) => posts.has(number));
  const choose = (number) => () => number !== state.list.selected && (work.select(number), showSelection());
  return html`
    ${name === "search" && html`<${Search} />`}
    <${Filters} />
    ${shown.map(
      (number) => html`
      <${Card} key=${number} post=${posts.get(number)} isSelected=${number === selected} onSelect=${choose(number)} />`,
    )}
    ${shown.length === 0 && html`<${Nothing} />`}
    ${more && html`<button onClick=${() => work.showMore()}>${say("more")}</button>`}
    ${work.isQueue() && html`<${Recent} />`}`;
}
