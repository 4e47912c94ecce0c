// All that the page shows is drawn from `state`. Whatever changes it calls `redraw`.
import htm from "./vendor/htm-3.1.1.js";
import { h } from "./vendor/preact-11.3.0.js";

export { Component, render } from "./vendor/preact-11.3.0.js";

// What goes into a template becomes text, so a post can never become markup.
export const html = htm.bind(h);

export const POLL_MILLISECONDS = 3000;

export const state = {
  session: null, // once the key is accepted: { name, categories, urgent }. A shared key has no name
  refusal: null, // the code of the reason why the key was not accepted
  view: null, // the name of the tab
  list: null, // the posts of that tab, or of the last that had any; see work.js
  status: {}, // { counts, fault, help_text }
  boards: {}, // by site
  failures: {}, // { saving, loading }: errors that last until a retry succeeds
  notices: [], // { text, post, detail }: each stays until it is dismissed
  choosing: false, // whether every category is on offer
  resting: false, // just after a click on the bar of buttons
};

export const redraw = () => dispatchEvent(new Event("redraw"));

export function notify(text, more = {}) {
  state.notices = [...state.notices.filter((notice) => notice.text !== text), { text, ...more }];
}
