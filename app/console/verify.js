import { post, upload } from "./api.js";
import {
  attemptForm,
  channelField,
  modalitySelect,
  moreOptions,
  probeGoal,
  sensorHint,
  subjectInput,
} from "./attempt.js";
import { button, errorPlace, field, fill, h, hint, select, userText } from "./dom.js";
import { modelOf, shared } from "./navigation.js";
import { clipTray } from "./tray.js";
import { headline, scoreInWords, warnings } from "./verdict.js";
import { localTime, percent } from "./words.js";

const ASKS = {
  digits: "Six random digits",
  anything: "Any speech",
  passphrase: "Their passphrase",
};
const DIGIT_SECONDS = 2;

export function verifyPage(signal) {
  const [subject, modality, channel] = [subjectInput(), modalitySelect(), channelField()];
  const [ask, prompt, errors] = [
    select(ASKS),
    h("div", { class: "stack", "aria-live": "polite" }),
    errorPlace(),
  ];
  const askField = field("Ask for", ask);
  const asked = () => (modelOf(modality.value).hears_words ? ask.value : "anything");
  const goal = () =>
    asked() === "digits"
      ? { least: DIGIT_SECONDS, good: DIGIT_SECONDS, unit: "seconds" }
      : probeGoal(modality.value);
  let challenge = null;
  const tray = clipTray({ signal, goal, prepare: () => challenge || issue() });

  async function issue() {
    if (asked() !== "digits") return;
    if (!subject.reportValidity()) throw new Error("Name the subject first.");
    challenge = await post("challenges", { subject_id: subject.value, modality: modality.value });
    refresh();
  }

  /** `spent` is the digits that were just answered. */
  function refresh(spent) {
    askField.hidden = !modelOf(modality.value).hears_words;
    const shown = [...(challenge?.digits ?? spent ?? "······")].join(" ");
    const digits = h("p", { class: challenge ? "digits" : "digits idle" }, shown);
    const how = challenge
      ? "Read them out one by one, in English."
      : "New digits appear when you press Record.";
    const early = !challenge && button("Show them now", errors.guard(issue), "quiet");
    fill(
      prompt,
      asked() === "digits" && h("div", { class: "challenge" }, digits, hint(how, " ", early)),
      sensorHint(modality.value),
    );
    tray.refresh();
  }

  function forgetChallenge() {
    challenge = null;
    refresh();
  }

  async function send() {
    if (asked() === "digits" && !challenge) {
      throw new Error(
        `No digits have been shown yet. For a clip without them, ask for “${ASKS.anything}”.`,
      );
    }
    const fields = {
      subject_id: subject.value,
      modality: modality.value,
      challenge_id: challenge?.challenge_id,
      passphrase: asked() === "passphrase",
      channel: channel.control.value,
      local_time: localTime(),
    };
    const { reply } = await tray
      .use((clips) => upload("verify", fields, clips))
      .catch((error) => {
        if (error.reply?.code === "challenge_unusable") forgetChallenge();
        throw error;
      });
    if (reply.decision !== "retry") {
      const spent = challenge?.digits;
      challenge = null;
      refresh(spent);
    }
    return described(reply);
  }

  subject.addEventListener("input", forgetChallenge);
  for (const control of [modality, ask]) control.addEventListener("change", forgetChallenge);
  refresh();
  const fields = [
    h("div", { class: "row" }, field("Subject id", subject), field("Modality", modality), askField),
    prompt,
    errors.element,
    tray.element,
    moreOptions(channel.element),
  ];
  return attemptForm({
    fields,
    action: "Verify",
    send,
    placeholder: "This is a real verification: a rejection counts towards the subject's lock.",
  });
}

function described(reply) {
  const who = userText(reply.subject_id);
  const [title, ...why] = {
    accept: ["Accepted", "This sounds like ", who, "."],
    reject: [
      "Rejected",
      ...(reply.advice ? [reply.advice] : ["This doesn't sound enough like ", who, "."]),
    ],
    retry: ["Record again", reply.advice],
  }[reply.decision];
  return [
    headline(reply.decision, title, why),
    warnings(reply),
    reply.score !== null && scoreInWords(reply),
    reply.reason === "below_threshold" && caution(reply.model),
    hint("Model ", h("code", {}, reply.model)),
  ];
}

/** A model that often rejects the right person should say so. */
function caution(label) {
  const model = shared.models.find((one) => one.model === label);
  const fnmr = model?.error_rates[0]?.fnmr;
  const stronger = model?.hears_words && [
    " So does a stronger model: ",
    h("code", {}, "earmark models pull campplus"),
  ];
  return (
    fnmr > 0.2 &&
    hint(
      `In tests this model also rejected ${percent(fnmr)} of short clips by the right person. A longer clip helps.`,
      stronger,
    )
  );
}
