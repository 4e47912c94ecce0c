// The smaller tabs: the log of actions, stop words, and trying a text.
import { ActionTaken, Clues, Verdict } from "./card.js";
import { Choice } from "./lists.js";
import { Detail, Remote, ask } from "./server.js";
import { Component, html, redraw, state } from "./state.js";
import { Text } from "./text.js";
import { say, sayCategories } from "./words.js";
import { openPost, restore } from "./work.js";

const LOG_PAGE = 50;

export class Log extends Component {
  render(_, { count = LOG_PAGE, site }) {
    const row = (action, reload) => html`
      <li class="card" key=${action.number}>
        <p class="details">
          <${ActionTaken} action=${action} onRestore=${action.standing && (() => restore(action.post).then(reload))} />
        </p>
        <button class="link excerpt" lang="ja"
          onClick=${() => (openPost(action.post), redraw())}>${action.excerpt || "…"}</button>
        <p class="details quiet"><span>${sayCategories(action.categories)}</span>
          <bdi>${action.site} · ${action.id}</bdi></p>
        <${Detail} text=${action.error} />
      </li>`;
    const sites = Object.keys(state.boards);
    return html`
      ${
        sites.length > 1 &&
        html`
        <div class="row filters"><${Choice} name="site" value=${site} options=${sites}
          onChange=${(site) => this.setState({ site })} /></div>`
      }
      <${Remote} route="log" body=${{ count, site }} live>${({ actions, more }, { reload }) => html`
        ${actions.length ? html`<ul class="log">${actions.map((action) => row(action, reload))}</ul>`
          : html`<p class="notice">${say("noActions")}</p>`}
        ${more && html`<button onClick=${() => this.setState({ count: count + LOG_PAGE })}>${say("more")}</button>`}`}
      <//>`;
  }
}

// Words that were selected in a post are offered as the next stop word.
let selectedWords = "";
document.addEventListener("selectionchange", () => {
  const selection = getSelection();
  if (selection.anchorNode?.parentElement?.closest(".post") && String(selection).trim())
    selectedWords = String(selection).trim();
});

export class StopWords extends Component {
  state = { offered: selectedWords, changes: 0 };

  async #change(change, form) {
    try {
      await ask("stop-words", change);
      form?.reset();
      selectedWords = "";
      this.setState({ failure: null, offered: "", added: change.add, changes: this.state.changes + 1 });
    } catch (failure) {
      this.setState({ failure, added: null });
    }
  }

  render(_, { offered, changes, failure, added }) {
    const submit = (event) => {
      event.preventDefault();
      const { term, category } = event.target.elements;
      this.#change({ add: term.value, category: category.value || null }, event.target);
    };
    const row = ({ term, category }) => html`
      <li key=${term} class="details">
        <bdi lang="ja">${term}</bdi>${category && html`<span class="category">${say(`category.${category}`)}</span>`}
        <button class="small" aria-label=${`${say("remove")}: ${term}`}
          onClick=${() => this.#change({ remove: term })}>${say("remove")}</button>
      </li>`;
    return html`
      <form class="card" onSubmit=${submit}>
        <label for="term">${say("stopWordsHint")}</label>
        <div class="row wraps">
          <input id="term" data-first required maxlength="100" autocomplete="off" defaultValue=${offered} />
          <select name="category" aria-label=${say("category")}>
            <option value="">${say("noCategory")}</option>
            ${state.session.categories.map((name) => html`<option value=${name}>${say(`category.${name}`)}</option>`)}
          </select>
          <button>${say("add")}</button>
        </div>
        ${added && html`<p class="harmless" role="status">${say("added", added)}</p>`}
        ${failure && html`
          <div class="failure" role="alert">${say("unchanged", failure.message)}<${Detail} text=${failure.detail} /></div>`}
      </form>
      <${Remote} route="stop-words" body=${{ changes }} live>
        ${(terms) => terms.length > 0 && html`<ul class="card terms">${terms.toReversed().map(row)}</ul>`}
      <//>`;
  }
}

export class Trial extends Component {
  render(_, { text = "" }) {
    const scores = ({ score, graham, robinson }) =>
      say("scores", ...[score, graham, robinson].map((value) => value.toFixed(2)));
    return html`
      <textarea id="trial" data-first rows="4" aria-label=${say("tryHint")} placeholder=${say("tryHint")}
        onInput=${(event) => this.setState({ text: event.target.value })}></textarea>
      ${
        text.trim() &&
        html`
        <${Remote} route="try" body=${text}>${(result, { body }) => html`
          <article class="card" aria-busy=${body !== text}>
            <p class="details">
              <${Verdict} of=${result} />
              ${Object.entries(result.categories ?? {}).map(
                ([name, score]) => html`
                <span class="category">${say(`category.${name}`)} <small>${score.toFixed(2)}</small></span>`,
              )}
            </p>
            <${Text} post=${{ text: body, result }} />
            <${Clues} result=${result} />
            ${result.error ? html`<${Detail} text=${result.error} />` : html`<p class="quiet">${scores(result)}</p>`}
          </article>`}
        <//>`
      }`;
  }
}
