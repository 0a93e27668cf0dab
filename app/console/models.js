// The installed bundles, with what was measured of each.

import { get } from "./api.js";
import { detChart, swatch } from "./det.js";
import { badge, card, h, hint, table } from "./dom.js";
import { shared } from "./navigation.js";
import { count, odds, percent, spelt } from "./words.js";

export async function modelsPage() {
  shared.models = await get("models");
  const inOrder = shared.models.toSorted((one, other) => other.profiles - one.profiles);
  return h(
    "div",
    { class: "stack" },
    hint(
      "Rates were measured on test people, at a threshold of 3. Yours will differ: measure them with ",
      h("code", {}, "earmark-train evaluate"),
      ".",
    ),
    inOrder.map(modelCard),
  );
}

function modelCard(model) {
  const rates = model.error_rates;
  const row = (own, at) => [
    [swatch(at), own.corpus],
    own.people,
    percent(own.eer),
    own.fmr ? percent(own.fmr) : "none seen",
    percent(own.fnmr),
  ];
  const credits = new Set(model.sources.map((source) => source.credit));
  const facts = h(
    "div",
    { class: "stack" },
    h(
      "div",
      { class: "row" },
      h("h2", {}, spelt(model.modality), model.sensor !== "any" && ` · ${model.sensor}`),
      model.current ? badge("Current", "good") : badge("Superseded"),
    ),
    hint(
      h("code", {}, model.model),
      ` scores ${count(model.profiles, "profile")}. Its false-match rate was measured to ${odds(model.measured_to)}, and is trusted to ${odds(model.trusted_to)}.`,
    ),
    rates.length > 0 && hint("These rates are for one short clip or sound. More lowers them."),
    rates.length
      ? table(
          ["Corpus", "People", "Equal error", "False matches", "False rejections"],
          rates.map(row),
        )
      : hint(
          "It has no recorded rates. Run ",
          h("code", {}, "earmark-train evaluate --record"),
          ", and add it again.",
        ),
    h(
      "details",
      {},
      h("summary", {}, "Credits"),
      h(
        "ul",
        { class: "hint" },
        [...credits].map((credit) => h("li", {}, credit)),
      ),
    ),
  );
  return card(h("div", { class: "split" }, facts, rates.length > 0 && detChart(rates)));
}
