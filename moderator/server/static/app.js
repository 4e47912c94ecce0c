// The frame of the page: the tabs, signing in, and the warnings that show wherever one is.
import { Actions, Posts } from "./lists.js";
import { Models } from "./models.js";
import * as outbox from "./outbox.js";
import { Report } from "./report.js";
import { Detail, setKey, typedName } from "./server.js";
import { POLL_MILLISECONDS, html, redraw, render, state } from "./state.js";
import { Log, StopWords, Trial } from "./tools.js";
import { language, say } from "./words.js";
import { LISTS, openList, openPost, steps, sync } from "./work.js";

const VIEWS = {
  ...Object.fromEntries(LISTS.map((name) => [name, Posts])),
  ...{ log: Log, report: Report, "stop-words": StopWords, try: Trial, models: Models },
};

const shortNumber = new Intl.NumberFormat(language, { notation: "compact" });

// A key is printable ASCII, though an IME may have typed it in full width. Anything else cannot be sent, and is wrong.
function signIn(key) {
  setKey(
    key
      .normalize("NFKC")
      .trim()
      .replace(/[^!-~]/g, "?"),
  );
  steps.length = 0; // they may be someone else's
}

function open() {
  // The link that `serve` shows. A browser never sends this part of an address, and it is taken out of the history.
  if (location.hash.startsWith("#key=")) {
    signIn(location.hash.slice("#key=".length));
    history.replaceState(null, "", location.pathname);
  }
  const view = Object.hasOwn(VIEWS, location.hash.slice(1)) ? location.hash.slice(1) : "review";
  if (LISTS.includes(view) || !state.list) openList(LISTS.includes(view) ? view : "review");
  state.view = view;
  redraw();
  scrollTo(0, 0);
  document.querySelector("nav [aria-current]")?.scrollIntoView({ block: "nearest", inline: "center" });
  document.querySelector("[data-first]")?.focus();
}

function SignIn() {
  const submit = (event) => {
    event.preventDefault();
    signIn(event.target.elements.key.value);
    open();
  };
  return html`
    <form class="card" onSubmit=${submit}>
      <label for="key">${say("keyNeeded")}</label>
      <div class="row">
        <input id="key" type="password" required autocomplete="current-password" ref=${focus} />
        <button>${say("signIn")}</button>
      </div>
      ${state.refusal !== "no_key" && html`<p class="failure" role="alert">${say(`refused.${state.refusal}`)}</p>`}
    </form>`;
}

function focus(box) {
  if (box) queueMicrotask(() => box.focus());
}

function Header() {
  const { review = 0, harmful = 0, urgent = 0 } = state.status.counts ?? {};
  const counts = { review: review + harmful, flagged: harmful };
  const tab = (view) => html`
    <a href="#${view}" aria-current=${view === state.view ? "page" : null}>
      ${say(view)}
      ${counts[view] > 0 && html`<span class="count">${shortNumber.format(counts[view])}</span>`}
      ${view === "review" && urgent > 0 && html`<span class="count urgent">${say("urgent")} ${urgent}</span>`}
    </a>`;
  const leaveBox = (event) => (event.preventDefault(), document.activeElement.blur());
  const name = state.session?.name;
  return html`
    <header>
      <h1><img src="static/icon.svg" alt="" width="22" height="22" />moderator</h1>
      ${
        state.session &&
        html`
        <nav>${Object.keys(VIEWS).map(tab)}</nav>
        <form id="me" onSubmit=${leaveBox}>
          ${
            name
              ? html`<bdi>${name}</bdi>`
              : html`
            <input id="author" maxlength="60" autocomplete="off" aria-label=${say("yourName")} placeholder=${say("yourName")}
              defaultValue=${typedName.get()} onInput=${(event) => typedName.set(event.target.value)} />`
          }
          <button type="button" class="link" onClick=${() => (signIn(""), open())}>${say("signOut")}</button>
        </form>`
      }
    </header>`;
}

function Alerts() {
  const { saving, loading } = state.failures;
  const unsaved = outbox.waiting().length;
  const retry = html`<button class="small" onClick=${() => sync()}>${say("retry")}</button>`;
  const dismiss = (notice) => ((state.notices = state.notices.filter((other) => other !== notice)), redraw());
  const failure =
    saving && unsaved
      ? ["unsaved", say("unsaved", unsaved, saving.message), saving]
      : loading && ["unloaded", say("unloaded", loading.message), loading];
  return html`
    <div id="alerts" role="alert">
      ${state.session && state.status.fault && html`
        <div id="fault"><span>${say("stale")}</span><${Detail} text=${state.status.fault} /></div>`}
      ${failure && html`
        <div id=${failure[0]}><span>${failure[1]}</span><${Detail} text=${failure[2].detail} />${retry}</div>`}
      ${state.notices.map(
        (notice) => html`
        <div key=${notice.text}>
          <span>${notice.text}</span>
          <${Detail} text=${notice.detail} />
          ${notice.post && html`<button class="small"
            onClick=${() => (openPost(notice.post), dismiss(notice))}>${say("showPost")}</button>`}
          <button class="small" onClick=${() => dismiss(notice)}>${say("close")}</button>
        </div>`,
      )}
    </div>`;
}

const Page = () => html`
  <${Header} />
  <${Alerts} />
  <main class=${state.view}>${state.session ? html`<${VIEWS[state.view]} />` : state.refusal && html`<${SignIn} />`}</main>
  ${state.session && LISTS.includes(state.view) && html`<${Actions} />`}`;

addEventListener("redraw", () => {
  render(html`<${Page} />`, document.querySelector("#page"));
  const urgent = state.session && state.status.counts?.urgent;
  document.title = urgent ? `(${say("urgent")} ${urgent}) moderator` : "moderator";
});
addEventListener("hashchange", open);
addEventListener("beforeunload", (event) => outbox.waiting().length && event.preventDefault());
document.addEventListener("visibilitychange", () => document.hidden || sync());
// The second click of a double one could meet another row's button, as the rows move.
addEventListener(
  "click",
  (event) => event.detail > 1 && event.target.closest(".small") && event.stopPropagation(),
  true,
);
setInterval(() => sync({ routine: true }), POLL_MILLISECONDS);

document.documentElement.lang = language;
open();
