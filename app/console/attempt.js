// What the enrol, verify and identify pages have in common.

import { Problem } from "./api.js";
import { card, errorPlace, field, fill, h, hint, select, submit, textInput } from "./dom.js";
import { modelOf, shared } from "./navigation.js";
import { warnings } from "./verdict.js";
import { spelt } from "./words.js";

export function subjectInput() {
  const input = textInput({
    required: true,
    value: shared.subjectId,
    placeholder: "customer-1042",
  });
  input.addEventListener("input", () => (shared.subjectId = input.value));
  return input;
}

export function modalitySelect() {
  const names = shared.models.map((model) => model.modality).sort();
  const control = select(Object.fromEntries(names.map((name) => [name, spelt(name)])));
  control.value = shared.modality ||=
    shared.models.find((model) => model.hears_words)?.modality ?? names[0];
  control.addEventListener("change", () => (shared.modality = control.value));
  return control;
}

export function channelField() {
  const control = select({ "": "Not a call recording", left: "Left", right: "Right" });
  return { control, element: field("The subject's side of a call", control) };
}

export const moreOptions = (...children) =>
  h("details", {}, h("summary", {}, "More options"), h("div", { class: "stack" }, children));

export function sensorHint(modality) {
  const own = shared.models.filter((model) => model.current && model.modality === modality);
  const sensors = own.map((model) => model.sensor);
  return (
    !sensors.includes("any") &&
    hint(`Only clips from these sensors are taken: ${sensors.join(", ")}.`)
  );
}

/** How much a probe should hold. */
export function probeGoal(modality) {
  const { enrolment, good_probe: good } = modelOf(modality);
  return enrolment.seconds
    ? { least: 1, good: good?.seconds ?? 8, unit: "seconds" }
    : { least: 1, good: good?.clips ?? enrolment.clips, unit: "sounds" };
}

/** A form beside its result. `send` resolves to what is shown there. */
export function attemptForm({ fields, action, placeholder, send }) {
  const errors = errorPlace();
  const waiting = () => h("p", { class: "placeholder" }, placeholder);
  const result = h(
    "section",
    { class: "card result", "aria-label": "Result", "aria-live": "polite" },
    waiting(),
  );
  // An old verdict must never stand beside a new subject or clip.
  const clear = () => fill(result, waiting());
  const onsubmit = errors.guard(async () => {
    clear();
    try {
      fill(result, await send()).scrollIntoView({ block: "nearest" });
    } catch (error) {
      if (error instanceof Problem && error.reply.watchlist?.status === "hit")
        fill(result, warnings(error.reply));
      throw error;
    }
  });
  const form = h(
    "form",
    { onsubmit, oninput: clear },
    card(fields, errors.element, submit(action)),
  );
  return h("div", { class: "split" }, form, result);
}
