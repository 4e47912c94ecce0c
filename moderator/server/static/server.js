// Requests to the server, and who is making them.
import { Component, POLL_MILLISECONDS, html, redraw, state } from "./state.js";
import { phrase, say } from "./words.js";

const KEY = "moderator.key";
const NAME = "moderator.author";
const KEY_REFUSALS = ["no_key", "wrong_key", "forum_key"];

export const randomName = () =>
  crypto.getRandomValues(new Uint32Array(2)).reduce((name, n) => name + n.toString(36), "");

// The key lasts as long as the tab. A cookie would go to every port of this host, and localStorage could be read by
// a forum that shares this origin.
export function setKey(key) {
  sessionStorage.setItem(KEY, key);
  state.session = state.refusal = null;
}

// Read once, as another tab may be given another name.
let name = localStorage.getItem(NAME) ?? "";
export const typedName = {
  get: () => name,
  set: (typed) => localStorage.setItem(NAME, (name = typed)),
};

// Without a name, each browser still needs its own: otherwise one moderator's label would pass for another's.
if (!localStorage.getItem(`${NAME}.unnamed`))
  localStorage.setItem(`${NAME}.unnamed`, `web-${randomName().slice(0, 6)}`);
export const myName = () => state.session?.name ?? (typedName.get().trim() || localStorage.getItem(`${NAME}.unnamed`));

// An error's `message` is in the page's language; its `detail` is the server's own, in English.
export async function ask(route, body = {}, { seconds = 60, keepalive = false } = {}) {
  const key = sessionStorage.getItem(KEY);
  const headers = { "Content-Type": "application/json", "X-Requested-With": "moderator" };
  if (key) headers.Authorization = `Bearer ${key}`;
  let response, answer;
  try {
    const signal = AbortSignal.timeout(seconds * 1000);
    // The address is relative, so that the page works under any path of a proxy.
    response = await fetch(`review/${route}`, {
      method: "POST",
      headers,
      body: JSON.stringify(body),
      signal,
      keepalive,
    });
    answer = await response.json();
  } catch {
    throw new Error(say("error.unreachable") + (response ? ` (HTTP ${response.status})` : ""));
  }
  if (response.ok) return answer;
  if (KEY_REFUSALS.includes(answer.code) && key === sessionStorage.getItem(KEY)) {
    Object.assign(state, { session: null, refusal: answer.code });
    redraw();
  }
  const message = phrase(`error.${answer.code}`) ?? `HTTP ${response.status}`;
  throw Object.assign(new Error(message), { status: response.status, code: answer.code, detail: answer.error });
}

export const Detail = ({ text }) =>
  text && html`<details><summary>${say("detail")}</summary><p lang="en">${text}</p></details>`;

// Draws the server's answer to `body` with its child, a function. It asks again after a failure, or always if `live`.
export class Remote extends Component {
  #turn = 0; // so that an old answer never replaces a newer one
  #timer;

  componentDidMount() {
    this.load();
  }

  componentDidUpdate(before) {
    if (JSON.stringify(before.body) !== JSON.stringify(this.props.body)) this.load();
  }

  componentWillUnmount() {
    this.#turn++;
    clearTimeout(this.#timer);
  }

  load = async () => {
    const [turn, { route, body, live }] = [++this.#turn, this.props];
    clearTimeout(this.#timer);
    const outcome = await ask(route, body).then(
      (answer) => ({ answer }),
      (failure) => ({ failure }),
    );
    if (turn !== this.#turn) return;
    this.setState({ outcome: { ...outcome, body } });
    if (outcome.failure || live) this.#timer = setTimeout(this.load, POLL_MILLISECONDS);
  };

  render({ children: draw }, { outcome }) {
    if (!outcome) return html`<p class="notice">${say("loading")}</p>`;
    if (!outcome.failure) return draw(outcome.answer, { body: outcome.body, reload: this.load });
    const { message, detail } = outcome.failure;
    return html`<div class="card failure" role="alert">${say("unloaded", message)}<${Detail} text=${detail} /></div>`;
  }
}
