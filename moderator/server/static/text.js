// A post's words, with its clues and the matches of a search marked.
import { Component, html } from "./state.js";
import { say } from "./words.js";

const STRONGEST = 4; // log-odds from which a clue has its full colour
const BLANK_LINES = /(\n(?:[\s\u200b-\u200f\u2060\u2800\u3164]*\n){3,})/;
const DRAWN_LINE = /[ \u3000]{2,}\S|[|｜/／\\＼_＿￣─━│┃∧⌒]{2,}/;
const SMALLEST_ART_PIXELS = 6;

// Where several models have weighed the same words, a stop word comes first, then the categories, then the overall score.
export function cluesOf({ clues = [], category_clues: byCategory = {} }) {
  const overlap = (a, b) =>
    a.field === b.field && a.spans.some(([start, end]) => b.spans.some(([from, to]) => start < to && from < end));
  const rank = (clue) => (clue.added ? Number.MAX_VALUE : Math.abs(clue.weight));
  const kept = [];
  for (const clue of [...clues.filter(({ added }) => added), ...Object.values(byCategory).flat(), ...clues]) {
    if (!kept.some((other) => overlap(clue, other))) kept.push(clue);
  }
  return kept.sort((a, b) => rank(b) - rank(a));
}

export function clueStyle(clue) {
  if (clue.added) return { class: "added" };
  const strength = `${Math.round(100 * Math.min(Math.abs(clue.weight) / STRONGEST, 1))}%`;
  return { class: clue.weight > 0 ? "harmful" : "harmless", style: { "--strength": strength } };
}

// A long gap would hide what follows it.
function closedUp(text) {
  const gap = (lines) => html`<span class="gap">${say("blankLines", lines.split("\n").length - 2)}</span>`;
  return text.split(BLANK_LINES).map((part, n) => (n % 2 ? gap(part) : part));
}

export function marked(post, field) {
  const characters = Array.from(post[field]); // spans count code points; a string's own indexes are UTF-16
  const styles = new Array(characters.length);
  const paint = (spans, style) => spans.forEach(([start, end]) => styles.fill(style, start, end));
  for (const clue of cluesOf(post.result)) if (clue.field === field) paint(clue.spans, clueStyle(clue));
  paint(post.matches?.[field] ?? [], { class: "match" });
  const parts = [];
  for (let start = 0, end = 1; start < characters.length; end++) {
    if (end < characters.length && styles[end] === styles[start]) continue;
    const run = closedUp(characters.slice(start, end).join(""));
    parts.push(styles[start] ? html`<mark ...${styles[start]}>${run}</mark>` : run);
    start = end;
  }
  return parts;
}

// A guess: three lines or more, most of them laid out with spaces or strokes.
function isArt(text) {
  const lines = text.split("\n").filter((line) => line.trim());
  return lines.length >= 3 && lines.filter((line) => DRAWN_LINE.test(line)).length > lines.length / 2;
}

// ASCII art keeps its lines and shrinks to fit. A long post scrolls in its box, starting at what was marked.
export class Text extends Component {
  #box = {};

  shouldComponentUpdate({ post }, state) {
    return post !== this.props.post || state !== this.state;
  }

  componentDidMount() {
    this.#fit();
    const box = this.#box.current;
    const mark = box.querySelector("mark.match") ?? box.querySelector("mark.added, mark.harmful");
    if (mark && mark.offsetTop + mark.offsetHeight > box.clientHeight)
      box.scrollTop = mark.offsetTop - box.clientHeight / 2;
    addEventListener("resize", this.#fit);
  }

  componentDidUpdate() {
    this.#fit();
  }

  componentWillUnmount() {
    removeEventListener("resize", this.#fit);
  }

  #fit = () => {
    const box = this.#box.current;
    box.style.fontSize = "";
    if (box.classList.contains("art") && box.scrollWidth > box.clientWidth) {
      const fitting = (0.98 * parseFloat(getComputedStyle(box).fontSize) * box.clientWidth) / box.scrollWidth;
      box.style.fontSize = `${Math.max(fitting, SMALLEST_ART_PIXELS)}px`;
    }
    const cut = box.scrollHeight > box.clientHeight + 2 || box.scrollWidth > box.clientWidth + 2;
    if (cut !== Boolean(this.state.cut)) this.setState({ cut });
  };

  render({ post }, { cut, whole, wrapped }) {
    const art = isArt(post.text);
    const classes = ["text", art && !wrapped && "art", whole && "whole", cut && "cut"].filter(Boolean).join(" ");
    const toggle = (words, change) =>
      html`<button class="link" onClick=${() => this.setState(change)}>${words}</button>`;
    return html`
      <div class=${classes} lang="ja" ref=${this.#box} tabindex=${cut ? 0 : null}>${marked(post, "text")}</div>
      ${
        (cut || art) &&
        html`
        <p class="details">
          ${cut && !whole && toggle(say("showWhole", Array.from(post.text).length), { whole: true })}
          ${art && toggle(say(wrapped ? "asArt" : "asText"), { wrapped: !wrapped })}
        </p>`
      }`;
  }
}
