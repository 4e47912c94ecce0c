// Labels and undos on their way to the server, in order. Each is kept in localStorage until it has been answered, so
// it outlasts the tab. None holds a post's text.
//
// A change is { id, post, name, signer } with either `judgement`, or `undoes` (the id of a label) and its `entries`.
import { ask, randomName } from "./server.js";
import { notify, state } from "./state.js";
import { say } from "./words.js";

const PREFIX = `moderator.outbox.2:${location.pathname}:`;
const FINAL_STATUSES = [400, 409, 410];
const PATIENCE = { seconds: 10 };

// What earlier tabs left. One of them may still be open, but sending a change twice does no harm.
let changes = Object.keys(localStorage)
  .filter((key) => key.startsWith(PREFIX))
  .map((key) => ({ ...JSON.parse(localStorage.getItem(key)), inherited: true }))
  .sort((a, b) => a.order - b.order);

const remember = (change) => localStorage.setItem(PREFIX + change.id, JSON.stringify(change));

// Those made with another person's key wait for that person, or they would be saved under the wrong name.
export const waiting = () => changes.filter((change) => change.signer === state.session?.name);

export function add(post, fields) {
  const order = Math.max(Date.now(), (changes.at(-1)?.order ?? 0) + 1);
  const change = { id: randomName(), order, post: post.number, name: post.id, signer: state.session.name, ...fields };
  changes.push(change);
  remember(change);
  return change;
}

async function deliver(change) {
  if (change.undoes) return change.entries?.length && ask("undo", { entries: change.entries }, PATIENCE);
  const stored = JSON.parse(localStorage.getItem(PREFIX + change.id));
  if (change.inherited && !stored) return; // another tab has sent it, and may have undone it since
  const body = { ...change.judgement, post: change.post, resent: Boolean(change.sent || stored?.sent || !stored) };
  remember(Object.assign(change, { sent: true }));
  change.entries = (await ask("label", body, PATIENCE)).entries;
  for (const later of changes)
    if (later.undoes === change.id) remember(Object.assign(later, { entries: change.entries }));
}

// Throws at the first change that may succeed later.
export async function send() {
  for (let change; (change = waiting()[0]);) {
    try {
      await deliver(change);
    } catch (error) {
      if (!FINAL_STATUSES.includes(error.status)) throw error;
      change.rejected = true;
      notify(say("rejected", change.name, error.message), { post: error.code !== "post_deleted" && change.post });
    }
    changes = changes.filter((other) => other !== change);
    localStorage.removeItem(PREFIX + change.id);
  }
}
