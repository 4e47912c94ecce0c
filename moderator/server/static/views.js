// Each view has `load()` and `draw()`. Those that hold posts also have `post`, `give`, `skip` and `undo`.
import { postCard, scoredCard } from "./card.js";
import { $, button, element } from "./dom.js";
import * as judging from "./judging.js";
import { waitingPosts } from "./outbox.js";
import { ask, randomName } from "./server.js";
import { language, say } from "./words.js";

if (!sessionStorage.getItem("moderator.sitting")) sessionStorage.setItem("moderator.sitting", randomName());

const notice = (name) => element("p", "notice", say(name));

function showCounts({ review, harmful }) {
  const short = new Intl.NumberFormat(language, { notation: "compact" });
  $("#count-review").textContent = review + harmful ? short.format(review + harmful) : "";
  $("#count-flagged").textContent = harmful ? short.format(harmful) : "";
}

// One post at a time, with the next few already here.
export class Queue {
  post = null;
  #ahead = [];
  #undone = []; // posts that an undo pushed aside, which come back first
  #notice = "loading";
  #drawn = {};

  async load() {
    const answer = await ask("next", {
      sitting: sessionStorage.getItem("moderator.sitting"),
      showing: this.post?.number,
      skip: [...judging.skipped(), ...waitingPosts()],
    });
    showCounts(answer.waiting);
    this.#notice = answer.empty ? "noneStored" : "noneWaiting";
    this.#ahead = answer.posts.filter((post) => post.number !== this.post?.number);
    if (!this.post || judging.isDone(this.post)) this.#advance();
  }

  #advance() {
    this.#ahead = this.#ahead.filter((post) => !judging.isDone(post));
    this.post = this.#undone.pop() ?? this.#ahead.shift();
  }

  #moveOn() {
    this.#advance();
    this.#notice = "loading";
    scrollTo(0, 0);
  }

  give(label) {
    judging.give(this.post, label);
    this.#moveOn();
  }

  skip() {
    judging.skip(this.post);
    this.#moveOn();
  }

  undo() {
    if (this.post) this.#undone.push(this.post);
    this.post = judging.undo();
  }

  draw() {
    if (!this.post) return [notice(this.#notice)];
    if (this.#drawn.post !== this.post) this.#drawn = { post: this.post, card: postCard(this.post) };
    this.#drawn.card.classList.add("current");
    return [this.#drawn.card];
  }
}

// Flagged, labelled or found posts. The keys act on the chosen one.
export class List {
  #kind;
  #redraw;
  #words = $("#words").value.trim();
  #posts = null;
  #more = false;
  #chosen = 0;
  #cards = new Map();

  constructor(kind, redraw) {
    this.#kind = kind;
    this.#redraw = redraw;
  }

  get post() {
    return this.#posts?.[this.#chosen];
  }

  get #idle() {
    return this.#kind === "search" && !this.#words;
  }

  async load() {
    if (this.#idle) return;
    const held = this.#posts ?? [];
    // A flagged post leaves the server's list once it is labelled.
    const offset = held.filter((post) => this.#kind !== "flagged" || judging.withLatestLabel(post) === post).length;
    const answer = await ask("list", { kind: this.#kind, words: this.#words, offset });
    showCounts(answer.waiting);
    this.#posts = [...held, ...answer.posts.filter((post) => !held.some(({ number }) => number === post.number))];
    this.#more = answer.more;
  }

  async count() {
    showCounts(await ask("waiting"));
  }

  move(step) {
    this.#chosen = Math.max(0, Math.min(this.#chosen + step, (this.#posts?.length ?? 0) - 1));
    requestAnimationFrame(() => $(".current")?.scrollIntoView({ block: "nearest" }));
  }

  give(label) {
    judging.give(this.post, label);
    this.move(1);
  }

  skip() {
    this.move(1);
  }

  undo() {
    const undone = judging.undo();
    this.#posts ??= [];
    const place = this.#posts.findIndex((post) => post.number === undone.number);
    this.#posts.splice(Math.max(place, 0), place < 0 ? 0 : 1, undone);
    this.move(place - this.#chosen);
  }

  #card(post, place) {
    const shown = judging.withLatestLabel(post);
    const look = [shown.number, shown.label, shown.labelled_at].join();
    if (!this.#cards.has(look)) this.#cards.set(look, postCard(shown));
    const card = this.#cards.get(look);
    card.classList.toggle("current", place === this.#chosen);
    card.onclick = () => {
      this.#chosen = place;
      this.#redraw();
    };
    return card;
  }

  draw() {
    if (!this.#posts) return this.#idle ? [] : [notice("loading")];
    if (!this.#posts.length) return [notice("noneFound")];
    const more = this.#more ? [button(say("more"), () => this.#redraw({ load: true }))] : [];
    return [...this.#posts.map((post, place) => this.#card(post, place)), ...more];
  }
}

export class Trial {
  #card = null;

  async load() {
    const text = $("#trial").value;
    const result = text.trim() && (await ask("try", text));
    this.#card = result && scoredCard(text, result);
    if (!result || result.error) return;
    const scores = `Graham ${result.graham.toFixed(2)} · Robinson ${result.robinson.toFixed(2)}`;
    this.#card.firstChild.append(element("span", "quiet", scores));
  }

  draw() {
    return this.#card ? [this.#card] : [];
  }
}
