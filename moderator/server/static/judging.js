// The labels given in this sitting. They show at once, and are saved through the outbox.
import { labelBadge } from "./card.js";
import { $, element } from "./dom.js";
import * as outbox from "./outbox.js";
import { randomName } from "./server.js";
import { say } from "./words.js";

const SHOWN = 5;
const AUTHOR = "moderator.author";

// Without a name, each browser still needs its own: otherwise one moderator's label would pass for another's.
if (!localStorage.getItem(`${AUTHOR}.unnamed`)) localStorage.setItem(`${AUTHOR}.unnamed`, `web-${randomName()}`);
const nameBox = $("#author");
nameBox.value = localStorage.getItem(AUTHOR) ?? "";
nameBox.oninput = () => localStorage.setItem(AUTHOR, nameBox.value);
nameBox.onkeydown = (event) => event.key === "Enter" && !event.isComposing && nameBox.blur();

const steps = []; // each { post, change }; a skip has no change

export const canUndo = () => steps.length > 0;
export const skipped = () => steps.filter((step) => !step.change).map((step) => step.post.number);
export const isDone = (post) =>
  steps.some(({ post: done }) => done.number === post.number && done.digest === post.digest);

export function withLatestLabel(post) {
  const { change, time } = steps.findLast((step) => step.post.number === post.number && step.change) ?? {};
  if (!change || change.rejected || post.digest !== change.digest || post.labelled_at > time) return post;
  return { ...post, label: change.label, source: "moderator", author: change.author, labelled_at: time, edited: false };
}

export function give(post, label) {
  const author = nameBox.value.trim() || localStorage.getItem(`${AUTHOR}.unnamed`);
  const name = `${post.site} · ${post.id}`;
  const change = { id: randomName(), post: post.number, digest: post.digest, name, label, author };
  steps.push({ post, change, time: Date.now() / 1000 });
  outbox.add(change);
}

export function skip(post) {
  steps.push({ post });
}

export function undo() {
  const { post, change } = steps.pop();
  if (change) outbox.add({ undoes: change.id, entry: change.entry, name: change.name });
  return post;
}

export function recentLabels() {
  const given = steps.filter(({ change }) => change && !change.rejected).slice(-SHOWN);
  const rows = given.reverse().map(({ post, change }) => {
    const state = outbox.isWaiting(change) && element("span", "quiet pending", say("saving"));
    return element("li", "", labelBadge(change.label), element("bdi", "", post.text.slice(0, 200)), state);
  });
  return rows.length ? [element("h2", "", say("recent")), element("ul", "", rows)] : [];
}
