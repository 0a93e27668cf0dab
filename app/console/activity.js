// How recent requests have ended, and why.

import { get } from "./api.js";
import { bar, card, h, hint } from "./dom.js";
import { count, moment, percent, spelt, toneOf } from "./words.js";

const KINDS = {
  verify: ["Verifications", "accept", "reject", "retry"],
  identify: ["Searches", "match", "no_match", "retry"],
  enroll: ["Enrolments", "enrolled", "collecting", "retry"],
};
const sum = (tallies) => tallies.reduce((total, tally) => total + tally.entries, 0);

export const activityPage = async () =>
  h("div", { class: "grid" }, (await get("activity")).map(activityCard));

function activityCard({ event, since, tallies }) {
  const [title, ...usual] = KINDS[event];
  const total = sum(tallies);
  if (!total) return card(h("h2", {}, title), hint("None yet."));

  function rate(outcome) {
    const own = tallies.filter((tally) => tally.outcome === outcome);
    const reason = (tally) =>
      h(
        "li",
        {},
        h("span", {}, spelt(tally.reason)),
        h("span", {}, tally.entries.toLocaleString()),
      );
    return h(
      "div",
      { class: "rate" },
      h(
        "p",
        { class: "figures" },
        h("span", {}, spelt(outcome)),
        h("b", {}, percent(sum(own) / total)),
      ),
      bar(sum(own) / total, toneOf(outcome)),
      h("ul", { class: "hint" }, own.filter((tally) => tally.reason).map(reason)),
    );
  }

  const outcomes = new Set([...usual, ...tallies.map((tally) => tally.outcome)]);
  return card(
    h("h2", {}, title),
    hint(`The last ${count(total, "request")}, since ${moment(since)}.`),
    [...outcomes].map(rate),
  );
}
