// One subject: its profiles, its lock, and erasing it.

import { get, of, remove } from "./api.js";
import { badge, button, card, choice, errorPlace, fill, h, hint, userText } from "./dom.js";
import { go, shared } from "./navigation.js";
import { state } from "./subjects.js";
import { count, day, moment, spelt, toneOf } from "./words.js";

const TIMES = ["day", "evening", "night"];

export async function subjectPage() {
  const [id, errors, page] = [shared.subjectId, errorPlace(), h("div", { class: "stack" })];
  if (!id) return h("a", { href: "#subjects" }, "Choose a subject");

  const unlock = errors.guard(async () => {
    await remove(of("locks", id));
    await refresh();
    page.querySelector("button").focus();
  });

  async function refresh() {
    const subject = await get(of("subjects", id));
    const actions = [
      subject.failures > 0 &&
        button(subject.locked_until ? "Unlock" : "Clear failures", unlock, "primary"),
      button("Verify", () => go("verify")),
      button("Add clips", () => go("enroll")),
      button("Audit trail", () => go("audit", { auditOf: id })),
      button("Erase", () => page.appendChild(erasure(id)).showModal(), "danger"),
    ];
    fill(
      page,
      card(
        h("div", { class: "row" }, h("h2", {}, userText(id)), state(subject)),
        hint(
          `Since ${day(subject.created_at)}.`,
          subject.locked_until &&
            ` Locked until ${moment(subject.locked_until)}, after ${count(subject.failures, "failure")}.`,
        ),
        h("div", { class: "row" }, actions),
        errors.element,
      ),
      h("div", { class: "grid" }, subject.profiles.map(profileCard)),
    );
  }

  await refresh();
  return page;
}

function profileCard(profile) {
  const covers = (time) => !profile.times_lacking.includes(time);
  const facts = {
    Sound: `${profile.seconds.toFixed(1)} s, on ${count(profile.occasions, "occasion")}`,
    Learned: `from ${count(profile.learned, "accept")}`,
    "Times of day": TIMES.map((time) =>
      covers(time) ? badge(`${spelt(time)} ✓`, "good") : badge(`${spelt(time)}: not yet`),
    ),
    Passphrase: profile.passphrase ? "Yes" : "No",
    Model: [h("code", {}, profile.model), profile.outdated && badge("Outdated", "unsure")],
    Consent: moment(profile.consented_at),
    Expires: moment(profile.expires_at),
  };
  return card(
    h(
      "div",
      { class: "row" },
      h("h3", {}, spelt(profile.modality)),
      badge(spelt(profile.status), toneOf(profile.status)),
    ),
    h(
      "dl",
      {},
      Object.entries(facts).map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]),
    ),
  );
}

function erasure(id) {
  const [optOut, errors] = [h("input", { type: "checkbox" }), errorPlace()];
  const erase = errors.guard(async () => {
    await remove(of("subjects", id), { opt_out: optOut.checked });
    go("subjects", { subjectId: "" });
  });
  const dialog = h(
    "dialog",
    { "aria-labelledby": "erasing", onclose: () => dialog.remove() },
    card(
      h("h2", { id: "erasing" }, "Erase ", userText(id), "?"),
      h(
        "p",
        {},
        "Their profiles are destroyed, and the audit trail no longer names them. This can't be undone.",
      ),
      choice("They have opted out: refuse later enrolments", optOut),
      errors.element,
      h(
        "div",
        { class: "row" },
        button("Cancel", () => dialog.close()),
        button("Erase for good", erase, "danger"),
      ),
    ),
  );
  return dialog;
}
