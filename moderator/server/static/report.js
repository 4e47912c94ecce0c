// The monthly report. The server words it, in the page's language.
import { Choice } from "./lists.js";
import { Remote } from "./server.js";
import { Component, html, state } from "./state.js";
import { language, say } from "./words.js";

const MONTHS_OFFERED = 24;

const monthNames = new Intl.DateTimeFormat(language, { year: "numeric", month: "long", timeZone: "UTC" });

// As 2027-01, this month first.
function months() {
  const today = new Date();
  const before = (n) => new Date(Date.UTC(today.getFullYear(), today.getMonth() - n)).toISOString().slice(0, 7);
  return Array.from({ length: MONTHS_OFFERED }, (_, n) => before(n));
}

function download(page, name) {
  const href = URL.createObjectURL(new Blob([page], { type: "text/html" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
}

const Table = ({ title, note, header, rows }) => html`
  <section class="card">
    <h2>${title}</h2>
    <div class="scrolls" tabindex="0">
      <table>
        ${header.length > 0 && html`
          <thead><tr>${header.map((cell) => (cell ? html`<th>${cell}</th>` : html`<td />`))}</tr></thead>`}
        <tbody>
          ${rows.map(([name, ...cells]) => html`
            <tr><th scope="row">${name}</th>${cells.map((cell) => html`<td>${cell}</td>`)}</tr>`)}
        </tbody>
      </table>
    </div>
    ${note && html`<p class="quiet">${note}</p>`}
  </section>`;

export class Report extends Component {
  render(_, { month, site }) {
    const [[thisMonth, ...earlier], sites] = [months(), Object.keys(state.boards)];
    return html`
      <div class="row filters">
        <${Choice} name="month" value=${month} options=${earlier} words=${(month) => monthNames.format(new Date(month))}
          onChange=${(month) => this.setState({ month })} />
        ${sites.length > 1 && html`
          <${Choice} name="site" value=${site} options=${sites} onChange=${(site) => this.setState({ site })} />`}
      </div>
      <${Remote} route="report" body=${{ month: month ?? thisMonth, site, language }}>${(
        { scope, tables, page },
        { body },
      ) => html`
        <p class="details">
          <span>${scope}</span>
          <button class="small" onClick=${() => download(page, `moderator-${body.month}.html`)}>${say("download")}</button>
        </p>
        ${tables.map(Table)}`}
      <//>`;
  }
}
