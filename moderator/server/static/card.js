// A post, with its verdict, its clues, and what people and the forum have done about it.
import { html, redraw, state } from "./state.js";
import { Text, clueStyle, cluesOf, marked } from "./text.js";
import { phrase, say, sayAge, sayCategories, sayTime } from "./words.js";
import { categoriesOf, isQueue, restore, standsForFlood, toggleCategory, verdictOf } from "./work.js";

export const CATEGORY_KEYS = "abcdefghijk"; // as in `moderator review`

export const Time = ({ seconds }) =>
  html`<time class="quiet" title=${sayTime(seconds * 1000)}>${sayAge(seconds)}</time>`;
export const LabelBadge = ({ label }) => html`<span class="badge label ${label}">${say(label)}</span>`;
export const needsHelp = (post) => categoriesOf(post).join() === "self_harm";

export function Verdict({ of: { verdict, error } }) {
  if (error) return html`<span class="badge review">${say("unscored")}</span>`;
  return html`<span class="badge ${verdict}">${say(`verdict.${verdict}`)}</span>`;
}

export function Clues({ result }) {
  const weight = (clue) =>
    clue.added ? say("stopWord") : (clue.weight > 0 ? "+" : "−") + Math.abs(clue.weight).toFixed(1);
  const chips = cluesOf(result).map(
    (clue) => html`
    <span class="clue"><bdi lang="ja">${clue.text.replace(/\s+/g, " ")}</bdi>
      <b ...${clueStyle(clue)}>${weight(clue)}</b></span>`,
  );
  return chips.length > 0 && html`<p class="clues"><span class="quiet">${say("clues")}</span>${chips}</p>`;
}

export function ActionTaken({ action, onRestore }) {
  const tense = action.status === "watching" ? "would" : action.status === "done" ? "did" : action.status;
  const cause = action.moderator ?? say(`cause.${action.cause}`);
  return html`
    <span class="action ${tense}">${say(`${tense}.${action.action}`)}</span>
    <bdi class="quiet">${cause}</bdi>
    <${Time} seconds=${action.time} />
    ${action.restorable && onRestore && html`<button class="small" onClick=${onRestore}>${say("restore")}</button>`}`;
}

function Categories({ post, isSelected }) {
  const chosen = categoriesOf(post);
  const scores = verdictOf(post).categories ?? {};
  const change = (act) => () => (act(), redraw());
  const offered = isSelected && state.choosing;
  const chip = (name, n) =>
    offered
      ? html`<button class="category" aria-pressed=${chosen.includes(name)}
        onClick=${change(() => toggleCategory(post, name))}>
        <kbd>${CATEGORY_KEYS[n].toUpperCase()}</kbd>${say(`category.${name}`)}</button>`
      : html`<span class="category">${say(`category.${name}`)}
        ${name in scores && html` <small>${scores[name].toFixed(2)}</small>`}</span>`;
  return html`
    ${(offered ? state.session.categories : chosen).map(chip)}
    ${
      isSelected &&
      html`
      <button class="link choose" aria-expanded=${offered} onClick=${change(() => (state.choosing = !offered))}>
        <kbd>${offered ? "Esc" : "C"}</kbd>${say(offered ? "close" : chosen.length ? "changeCategory" : "chooseCategory")}
      </button>`
    }`;
}

function Help() {
  const text = state.status.help_text;
  const copy = (event) => navigator.clipboard.writeText(text).then(() => (event.target.textContent = say("copied")));
  return html`
    <div class="help">
      <p>${say("needsHelp")}</p>
      ${text ? html`<blockquote>${text}</blockquote>` : html`<p class="quiet">${say("noHelpText")}</p>`}
      ${text && navigator.clipboard && html`<button class="small" onClick=${copy}>${say("copy")}</button>`}
    </div>`;
}

function AuthorRecord({ record }) {
  const counts = Object.entries(record)
    .filter(([, count]) => count)
    .map(([label, count]) => `${say(label)} ${count}`);
  return html`<span class="record ${record.harmful ? "harmful" : "quiet"}">${say("record", counts.join(" · "))}</span>`;
}

function warningOf(post) {
  const { colleague } = state.list;
  if (post.erased) return say("warning.erased");
  if (post.changed === "post_edited") return say("warning.edited");
  if (post.changed || (isQueue() && post.judged && post.version))
    return say("warning.judged", post.labeller, say(post.label ?? "unsure"));
  return colleague?.post === post.number && say("warning.colleague", colleague.name);
}

export function Card({ post, isSelected, onSelect }) {
  const verdict = verdictOf(post);
  const isUrgent = !post.judged && state.session.urgent.some((name) => name in (verdict.categories ?? {}));
  const [warning, written] = [warningOf(post), post.time ?? post.arrived];
  return html`
    <article class="card post ${isUrgent ? "urgent" : ""}" data-number=${post.number}
      aria-current=${isSelected} onClick=${onSelect}>
      ${warning && html`<p class="warning" role="alert">${warning}</p>`}
      <p class="details">
        ${isUrgent && html`<span class="badge label harmful">${say("urgent")}</span>`}
        <${Verdict} of=${verdict} />
        <${Categories} post=${post} isSelected=${isSelected} />
      </p>
      ${post.flood_size > 1 && html`
        <p class="flood">${say(standsForFlood(post) ? "flood" : "inFlood", post.flood_size)}</p>`}
      ${post.title && html`<h2 class="title" lang="ja">${marked(post, "title")}</h2>`}
      <${Text} key=${post.digest} post=${post} />
      <p class="details">
        ${post.name && html`<bdi class="name" lang="ja">${marked(post, "name")}</bdi>`}
        ${post.board && html`<bdi class="quiet board">${post.board}</bdi>`}
        ${written && html`<${Time} seconds=${written} />`}
        <bdi class="quiet id">${post.site} · ${post.id}</bdi>
        ${post.deleted && html`<span class="quiet">${say("deleted")}</span>`}
        ${post.author_record && html`<${AuthorRecord} record=${post.author_record} />`}
        ${post.link && html`<a href=${post.link} target="_blank" rel="noopener noreferrer">${say("open")}</a>`}
      </p>
      ${post.earlier.map(
        (wording) => html`
        <details class="earlier" open=${!post.judged && post.earlier.length === 1}>
          <summary>${say("earlier", sayAge(wording.replaced))} ${sayCategories(Object.keys(wording.categories))}</summary>
          <p lang="ja">${[wording.title, wording.text].filter(Boolean).join("\n")}</p>
        </details>`,
      )}
      ${categoriesOf(post).includes("self_harm") && html`<${Help} />`}
      <${Clues} result=${post.result} />
      ${
        post.action &&
        html`
        <p class="details given"><${ActionTaken} action=${post.action} onRestore=${() => restore(post.number)} /></p>`
      }
      ${
        post.label &&
        html`
        <p class="details given">
          <${LabelBadge} label=${post.label} />
          ${post.label_categories.length > 0 && html`<span>${sayCategories(post.label_categories)}</span>`}
          <bdi class="quiet">${phrase(`source.${post.source}`) ?? post.labeller}</bdi>
          <${Time} seconds=${post.labelled_at} />
          ${post.edited && html`<span class="quiet">${say("edited")}</span>`}
        </p>`
      }
    </article>`;
}
