// The kept models and the last nightly runs.
import { Detail, Remote } from "./server.js";
import { html } from "./state.js";
import { phrase, say, sayNumber, sayShare, sayTime } from "./words.js";

const TONES = {
  promoted: "ok",
  forced: "review",
  held: "review",
  unfinished: "review",
  refused: "harmful",
  failed: "harmful",
};

const Badge = ({ tone = "", words }) => html`<span class="badge ${tone}">${say(words)}</span>`;

// Only those that the page has words for: the rest are in `moderator status`.
function Figures({ of: { figures, counts } }) {
  const values = { ...figures, ...counts };
  const cell = (name) => {
    const [show, before] = [name.endsWith("_share") ? sayShare : sayNumber, values[`${name}_before`]];
    return html`
      <div>
        <dt class="quiet">${say(`figure.${name}`)}</dt>
        <dd>${show(values[name])}
          ${Number.isFinite(before) && html` <span class="quiet">${say("before", show(before))}</span>`}</dd>
      </div>`;
  };
  const names = Object.keys(values).filter((name) => phrase(`figure.${name}`) && Number.isFinite(values[name]));
  return names.length > 0 && html`<dl>${names.map(cell)}</dl>`;
}

function Model({ model, current, isNewest }) {
  const { review, harmful } = current.thresholds;
  return html`
    <article class="card">
      <p class="details">
        <b>${model.id === "bundled" ? say("bundled") : model.id}</b>
        ${model.current && html`<${Badge} tone="ok" words="inUse" />`}
        ${model.pinned && html`<${Badge} tone="review" words=${isNewest ? "pinned" : "rolledBack"} />`}
        ${model.forced && html`<${Badge} tone="review" words="decision.forced" />`}
        ${model.made && html`<span class="quiet">${sayTime(model.made)}</span>`}
      </p>
      ${model.current && html`<p>${say("thresholds", review.toFixed(3), harmful.toFixed(3))}</p>`}
      <${Figures} of=${model} />
    </article>`;
}

function sayCause({ code, kind, posts, before, after, labels, limit, share }) {
  if (!phrase(`cause.${code}`)) return null;
  if (code.startsWith("reference"))
    return say(`cause.${code}`, phrase(`category.${kind}`) ?? say(kind), posts, before, after);
  if (code.startsWith("recent")) return say(`cause.${code}`, sayShare(before), sayShare(after));
  return code === "random" ? say("cause.random", sayShare(share)) : say(`cause.${code}`, labels, limit);
}

function Run({ run, inUse }) {
  const decision = run.forced && run.decision === "promoted" ? "forced" : run.decision;
  const causes = (run.causes ?? []).map(sayCause);
  const untranslated = [...run.reasons.filter((_, n) => !causes[n]), ...run.notes];
  return html`
    <article class="card">
      <p class="details">
        <b>${sayTime(run.started)}</b>
        <${Badge} tone=${TONES[decision]} words="decision.${decision}" />
        ${run.decision === "promoted" && html`<span class="quiet">${say(run.model === inUse ? "inUse" : "replaced")}</span>`}
        ${run.model && html`<span class="quiet">${run.model}</span>`}
      </p>
      ${causes.map((cause) => cause && html`<p>${cause}</p>`)}
      ${run.suspects.map(({ author, contrary, labels, undo }) => html`
        <p>${say("suspect", author, labels, contrary)} <code>${undo}</code></p>`)}
      <${Figures} of=${run} />
      <${Detail} text=${untranslated.join("\n")} />
    </article>`;
}

export const Models = () => html`
  <${Remote} route="models" live>${({ current, models, runs }) => html`
    <h2>${say("models")}</h2>
    ${models.map((model, n) => html`<${Model} model=${model} current=${current} isNewest=${n === 0} />`)}
    <h2>${say("runs")}</h2>
    <p class="quiet">${say(runs.length ? "runsHint" : "noRuns")}</p>
    ${runs.map((run) => html`<${Run} key=${run.started} run=${run} inUse=${models.find((model) => model.current)?.id} />`)}`}
  <//>`;
