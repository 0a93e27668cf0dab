import { upload } from "./api.js";
import {
  attemptForm,
  channelField,
  modalitySelect,
  moreOptions,
  probeGoal,
  sensorHint,
} from "./attempt.js";
import { field, fill, h, hint, userText } from "./dom.js";
import { clipTray } from "./tray.js";
import { headline, scoreBar } from "./verdict.js";
import { count } from "./words.js";

const WHY_NOT = {
  below_threshold: "Nobody sounds enough like this.",
  ambiguous: "The best two fit too alike to choose between.",
  locked: "The best fit is a locked subject.",
  empty_gallery: "Nobody is enrolled in this modality yet.",
  gallery_too_large:
    "There are too many people for this model to name one safely. They are only ranked.",
};

export function identifyPage(signal) {
  const [modality, channel, prompt] = [
    modalitySelect(),
    channelField(),
    h("div", { class: "stack" }),
  ];
  const tray = clipTray({ signal, goal: () => probeGoal(modality.value) });

  function refresh() {
    fill(prompt, sensorHint(modality.value));
    tray.refresh();
  }

  async function send() {
    const fields = { modality: modality.value, channel: channel.control.value };
    return described((await tray.use((clips) => upload("identify", fields, clips))).reply);
  }

  modality.addEventListener("change", refresh);
  refresh();
  const fields = [field("Modality", modality), prompt, tray.element, moreOptions(channel.element)];
  return attemptForm({
    fields,
    action: "Identify",
    send,
    placeholder: "Searches everyone who is enrolled. It changes no profile, and counts no failure.",
  });
}

function described({ decision, reason, advice, subject_id, candidates, threshold, searched }) {
  const [title, ...why] = {
    match: ["Match", "This sounds like ", userText(subject_id), "."],
    no_match: ["No match", WHY_NOT[reason]],
    retry: ["Record again", advice],
  }[decision];
  const top = Math.max(2 * threshold, ...candidates.map((one) => one.score));
  const row = (one) =>
    h(
      "li",
      {},
      userText(one.subject_id),
      h("b", {}, one.locked ? "locked" : one.score.toFixed(1)),
      scoreBar(one.score ?? 0, threshold, top),
    );
  return [
    headline(decision, title, why),
    candidates.length > 0 && [
      h("ol", { class: "candidates", "aria-label": "Candidates" }, candidates.map(row)),
      hint(
        `The line is the threshold: ${threshold.toFixed(1)}, for a search of ${count(searched, "person", "people")}.`,
      ),
    ],
  ];
}
