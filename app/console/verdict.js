// A decision in plain words, with its score against the threshold.

import { bar, h, hint, userText } from "./dom.js";
import { shared } from "./navigation.js";
import { odds, toneOf } from "./words.js";

const MARKS = { good: "✓", bad: "✕", unsure: "…" };

export function headline(outcome, title, ...explanation) {
  const tone = toneOf(outcome);
  const mark = h("span", { class: "mark", "aria-hidden": "true" }, MARKS[tone]);
  return h(
    "div",
    { class: `verdict ${tone}` },
    mark,
    h("div", {}, h("h2", {}, title), h("p", {}, explanation)),
  );
}

/** `top` is the score at the bar's end. */
export function scoreBar(score, threshold, top = Math.max(2 * threshold, score)) {
  const line = h("span", { class: "threshold" });
  line.style.left = `${(100 * threshold) / top}%`;
  return h("span", { class: "score" }, bar(score / top, score >= threshold ? "good" : "bad"), line);
}

export function scoreInWords({ score, threshold, model }) {
  const trusted = shared.models.find((one) => one.model === model)?.trusted_to ?? threshold;
  const chance = score > trusted ? `Fewer than ${odds(trusted)}` : `About ${odds(score)}`;
  return [
    h(
      "p",
      { class: "figures" },
      h("span", {}, "Score ", h("b", {}, score.toFixed(1))),
      h("span", {}, "Threshold ", h("b", {}, threshold.toFixed(1))),
    ),
    scoreBar(score, threshold),
    hint(
      score < 1 ? "Strangers often score this high." : `${chance} strangers would score this high.`,
      ` The threshold lets ${odds(threshold)} pass.`,
    ),
  ];
}

export function warnings({ watchlist, duplicates }) {
  return [
    screened(watchlist, "on the watchlist", "label"),
    screened(duplicates, "who is already enrolled", "subject_id"),
  ];
}

function screened(screening, who, member) {
  if (!screening || screening.status === "clear" || screening.reason === "not_judged") return null;
  const warning = (...text) => h("p", { class: "warning" }, text);
  const { status, hits } = screening;
  if (!hits.length) return warning(`It could not be ruled out that this is someone ${who}.`);
  return warning(
    `This ${status === "hit" ? "sounds like" : "may be"} someone ${who}: `,
    hits.map((hit, at) => [at > 0 && ", ", userText(hit[member] ?? "an erased subject")]),
  );
}
