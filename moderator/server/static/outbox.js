// Labels and undos on their way to the server, in order. Each stays, even over a reload, until it is answered.
import { $, button, element, showAlert } from "./dom.js";
import { ask } from "./server.js";
import { phrase, say } from "./words.js";

const STORAGE = "moderator.outbox.1";
const RETRY_MILLISECONDS = 3000;
const FINAL = [400, 409, 410];

const waiting = JSON.parse(sessionStorage.getItem(STORAGE) ?? "[]");
let sending = false;
let retry;

export const events = new EventTarget();
export const isWaiting = (change) => waiting.includes(change);
export const waitingPosts = () => waiting.filter((change) => change.label).map((change) => change.post);

const remember = () => sessionStorage.setItem(STORAGE, JSON.stringify(waiting));

// A change is a label, or `{ undoes: its id, entry }`. `entry` is the server's number for a saved label.
export function add(change) {
  waiting.push(change);
  remember();
  send();
}

async function deliver(change) {
  if (change.undoes) {
    if (change.entry) await ask("undo", { entry: change.entry }, 10);
    return;
  }
  const body = { ...change };
  change.resent = true;
  remember();
  change.entry = (await ask("label", body, 10)).entry;
  for (const later of waiting) if (later.undoes === change.id) later.entry = change.entry;
}

function reportRejection(change, error) {
  change.rejected = true;
  const message = say("rejected", change.name, phrase(`rejected.${error.status}`) ?? error.message);
  const notice = element("p", "", element("span", "", message), button(say("dismiss"), () => notice.remove()));
  $("#alerts").append(notice);
}

export async function send() {
  if (sending || !waiting.length) return;
  sending = true;
  clearTimeout(retry);
  let failure;
  while (waiting.length && !failure) {
    const [change] = waiting;
    try {
      await deliver(change);
    } catch (error) {
      if (FINAL.includes(error.status)) reportRejection(change, error);
      else failure = error;
    }
    if (!failure) waiting.shift();
    remember();
  }
  sending = false;
  showAlert("#unsaved", failure && say("unsaved", waiting.length, failure.message));
  if (failure) retry = setTimeout(send, RETRY_MILLISECONDS);
  else events.dispatchEvent(new Event("saved"));
}

$("#unsaved button").onclick = send;
addEventListener("beforeunload", (event) => waiting.length && event.preventDefault());
