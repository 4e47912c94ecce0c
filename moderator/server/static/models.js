// The kept models and the last nightly runs.
import { element } from "./dom.js";
import { ask } from "./server.js";
import { language, phrase, say, sayTime } from "./words.js";

const TONES = { promoted: "ok", held: "review", unfinished: "review", refused: "harmful", failed: "harmful" };

const quiet = (text) => text && element("span", "quiet", text);

function figures(record) {
  const values = { ...record.figures, ...record.counts };
  const cells = Object.keys(values).filter((name) => !name.endsWith("_before")).map((name) => {
    const change = [values[`${name}_before`], values[name]].filter(Number.isFinite);
    const title = element("dt", "quiet", phrase(`figure.${name}`) ?? name.replaceAll("_", " "));
    return element("div", "", title, element("dd", "", change.map((value) => value.toLocaleString(language)).join(" → ")));
  });
  return cells.length > 0 && element("dl", "", cells);
}

function modelCard(model, current) {
  const bundled = model.id === "bundled";
  const inUse = bundled ? model.current && !current.fault : model.id === current.id;
  const { review, harmful } = current.thresholds;
  const heading = [
    element("b", "", bundled ? say("bundled") : model.id),
    inUse && element("span", "badge ok", say("inUse")),
    model.pinned && element("span", "badge review", say("pinned")),
    quiet(model.recipe),
    quiet(model.made && sayTime(model.made)),
  ];
  const thresholds = inUse && element("p", "", say("thresholds", review.toFixed(3), harmful.toFixed(3)));
  return element("article", "card", element("p", "details", heading), thresholds, figures(model));
}

function runCard(run) {
  const seconds = Object.values(run.seconds).reduce((sum, stage) => sum + stage, 0);
  const heading = [
    element("b", "", sayTime(run.started)),
    element("span", `badge ${TONES[run.decision] ?? ""}`, say(`decision.${run.decision}`)),
    quiet(run.model),
    quiet(say("seconds", seconds.toFixed(1))),
  ];
  const suspects = run.suspects.map((one) => say("suspect", one.author, one.undo));
  const lines = [...run.reasons, ...suspects, ...run.notes].map((line) => element("p", "", line));
  return element("article", "card", element("p", "details", heading), lines, figures(run));
}

export class Models {
  #parts = [];

  async load() {
    const { current, models, runs } = await ask("models");
    this.#parts = [
      current.fault && element("p", "card harmful", say("stale", current.fault)),
      element("h2", "", say("models")),
      ...models.map((model) => modelCard(model, current)),
      element("h2", "", say("runs")),
      ...(runs.length ? runs.map(runCard) : [element("p", "notice", say("noRuns"))]),
    ].filter(Boolean);
  }

  draw() {
    return this.#parts;
  }
}
