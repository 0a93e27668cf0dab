import { upload } from "./api.js";
import {
  attemptForm,
  channelField,
  modalitySelect,
  moreOptions,
  sensorHint,
  subjectInput,
} from "./attempt.js";
import { badge, button, choice, field, fill, h, hint, select, userText } from "./dom.js";
import { go, modelOf } from "./navigation.js";
import { clipTray } from "./tray.js";
import { headline, warnings } from "./verdict.js";
import { localTime, spelt, toneOf } from "./words.js";

// It ends in digits, since a profile that has heard them does better at a challenge.
const PASSAGE = [
  "Each Thursday, just before sunrise, the harbour market opens its wooden shutters. Bakers carry " +
    "trays of warm bread along the quay, while gulls argue over yesterday's fish. I usually buy " +
    "cheese, a few oranges and a large cup of coffee, then enjoy the view until the church bell rings.",
  "Four, nine, zero, seven, two. Six, one, eight, three, five. Zero, one, two, three, four, five, " +
    "six, seven, eight, nine.",
];
const GOOD_SECONDS = 20;
const OVERRIDES = {
  "": "Add the clips, if they match",
  add_unmatched: "Add them even if they don't match",
  add_modality: "Add this modality",
  replace: "Replace the profile",
};
// The service's own words for these tell a program which field to send.
const NEEDS_OVERRIDE = {
  clips_do_not_match:
    "The clips don't match the profile, which counts as a failure. If you know that they are the " +
    "subject's, choose under More options to add them anyway or to replace the profile.",
  override_required:
    "The subject is enrolled in another modality. To add this one, choose that under More options.",
};

export function enrollPage(signal) {
  const [subject, modality, channel] = [subjectInput(), modalitySelect(), channelField()];
  const [override, prompt] = [select(OVERRIDES), h("div", { class: "stack" })];
  const consent = h("input", { type: "checkbox", required: true });
  const passphrase = h("input", { type: "checkbox", onchange: () => refresh() });
  const passphraseChoice = choice("The clips are three sayings of a passphrase", passphrase);
  // What an unfinished profile still lacks.
  let needed = null;
  const tray = clipTray({ signal, goal });

  function goal() {
    const { seconds, clips } = needed ?? modelOf(modality.value).enrolment;
    return seconds
      ? { least: seconds, good: GOOD_SECONDS, unit: "seconds" }
      : { least: clips, good: clips, unit: "sounds" };
  }

  function refresh() {
    const model = modelOf(modality.value);
    passphraseChoice.hidden = !model.hears_words;
    passphrase.checked &&= model.hears_words;
    const passage = [
      hint("Read this aloud in your usual voice, or say anything in any language."),
      h(
        "blockquote",
        {},
        PASSAGE.map((part) => h("p", {}, part)),
      ),
    ];
    const sayings = hint("Record the same sentence three times, as three clips.");
    fill(
      prompt,
      passphrase.checked ? sayings : model.hears_words ? passage : hint(model.enrolment.advice),
      sensorHint(modality.value),
    );
    tray.refresh();
  }

  // Consent and an override are for one person.
  function startAfresh() {
    [needed, consent.checked, override.value] = [null, false, ""];
    refresh();
  }

  async function send() {
    const fields = {
      subject_id: subject.value,
      modality: modality.value,
      consent: consent.checked,
      override: override.value,
      passphrase: passphrase.checked,
      channel: channel.control.value,
      local_time: localTime(),
    };
    const { reply, names } = await tray
      .use((clips) => upload("enroll", fields, clips))
      .catch((error) => {
        error.message = NEEDS_OVERRIDE[error.reply?.code] ?? error.message;
        throw error;
      });
    needed =
      reply.status === "collecting"
        ? { seconds: reply.seconds_needed, clips: reply.clips_needed }
        : null;
    if (!needed) override.value = "";
    refresh();
    return described(reply, names);
  }

  subject.addEventListener("input", startAfresh);
  modality.addEventListener("change", startAfresh);
  refresh();
  const fields = [
    h("div", { class: "row" }, field("Subject id", subject), field("Modality", modality)),
    prompt,
    tray.element,
    moreOptions(
      field("If the subject is already enrolled", override),
      channel.element,
      passphraseChoice,
    ),
    choice("This person has agreed to be enrolled", consent),
  ];
  return attemptForm({
    fields,
    action: "Enrol",
    send,
    placeholder: "Name the subject, record them and press Enrol. No audio is kept.",
  });
}

function described(reply, names) {
  const enrolled = reply.status === "enrolled";
  const added = reply.seconds_added > 0;
  const title = !added ? "Nothing was added" : enrolled ? "Enrolled" : "More is needed";
  const clipRow = (clip, at) =>
    h(
      "li",
      {},
      userText(names[at]),
      badge(
        clip.verdict === "ok"
          ? `${clip.seconds.toFixed(1)} s`
          : spelt(clip.reason ?? "heard before"),
        toneOf(clip.verdict),
      ),
      clip.advice && hint(clip.advice),
    );
  return [
    headline(
      added ? reply.status : "retry",
      title,
      userText(reply.subject_id),
      ` has ${reply.seconds.toFixed(1)} s of sound.`,
    ),
    warnings(reply),
    h("ul", { class: "clips" }, reply.clips.map(clipRow)),
    hint(reply.advice),
    enrolled &&
      button("Try a verification", () =>
        go("verify", { subjectId: reply.subject_id, modality: reply.modality }),
      ),
  ];
}
