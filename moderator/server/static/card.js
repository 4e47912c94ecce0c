// A post, with its verdict and its clues.
import { element } from "./dom.js";
import { phrase, say, sayTime } from "./words.js";

const side = (clue) => (clue.weight > 0 ? "harmful" : "harmless");

function highlighted(text, clues) {
  const characters = Array.from(text); // spans count code points; a string's own indexes are UTF-16
  const spans = clues.flatMap((clue) => clue.spans.map(([start, end]) => ({ start, end, clue })));
  const parts = [];
  let reached = 0;
  for (const { start, end, clue } of spans.sort((a, b) => a.start - b.start)) {
    if (end <= reached) continue;
    const from = Math.max(start, reached);
    parts.push(characters.slice(reached, from).join(""));
    parts.push(element("mark", side(clue), characters.slice(from, end).join("")));
    reached = end;
  }
  return [...parts, characters.slice(reached).join("")];
}

function verdict(result) {
  if (result.error) return element("span", "badge review", say("unscored", result.error));
  return element("span", `badge ${result.verdict}`, `${say(`verdict.${result.verdict}`)} ${result.score.toFixed(2)}`);
}

function clueList(clues) {
  const weight = (clue) => element("b", side(clue), (clue.weight > 0 ? "+" : "−") + Math.abs(clue.weight).toFixed(1));
  const chips = clues.map((clue) => element("span", "clue", element("bdi", "", clue.text), weight(clue)));
  return clues.length > 0 && element("p", "clues", element("span", "quiet", say("clues")), chips);
}

export function scoredCard(text, result, ...details) {
  const clues = result.clues ?? [];
  const body = element("p", "text", highlighted(text, clues));
  body.lang = "ja";
  // A long post scrolls in its box: start at the first harmful clue.
  requestAnimationFrame(() => {
    const mark = body.querySelector("mark.harmful");
    if (mark) body.scrollTop = mark.offsetTop - body.clientHeight / 2;
  });
  return element("article", "card", element("p", "details", verdict(result), details), body, clueList(clues));
}

export function labelBadge(label) {
  return element("span", `badge label ${label}`, say(label));
}

export function postCard(post) {
  const link = post.link && element("a", "", say("open"));
  if (link) Object.assign(link, { href: post.link, target: "_blank", rel: "noopener noreferrer" });
  const notes = [`${post.site} · ${post.id}`, post.time && sayTime(post.time * 1000), post.deleted && say("deleted")];
  const quiet = (texts) => texts.filter(Boolean).map((text) => element("bdi", "quiet", text));
  const card = scoredCard(post.text, post.result, ...quiet(notes), link);
  if (post.label) {
    const by = phrase(`source.${post.source}`) ?? post.author;
    const about = quiet([by, sayTime(post.labelled_at * 1000), post.edited && say("edited")]);
    card.append(element("p", "details given", labelBadge(post.label), about));
  }
  return card;
}
