export const $ = (selector) => document.querySelector(selector);

// Strings become text nodes, so a post can never become markup. Children that are not there are left out.
export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children.flat().filter(Boolean));
  return made;
}

export function button(text, onclick) {
  return Object.assign(element("button", "", text), { onclick });
}

export function showAlert(selector, message) {
  $(selector).hidden = !message;
  $(`${selector} span`).textContent = message;
}
