import { get, of } from "./api.js";
import { badge, button, field, textInput, userText } from "./dom.js";
import { listing } from "./listing.js";
import { go } from "./navigation.js";
import { count, day, spelt, toneOf } from "./words.js";

export function subjectsPage() {
  const contains = textInput({ type: "search" });
  return listing({
    filters: field("Id, or part of it", contains),
    query: () => ({ contains: contains.value }),
    read,
    columns: ["Subject", "Profiles", "State", "Since"],
    row: (subject) => [
      button(
        userText(subject.subject_id),
        () => go("subject", { subjectId: subject.subject_id }),
        "link",
      ),
      subject.profiles.map(({ modality, status }) =>
        badge(spelt(modality) + (status === "enrolled" ? "" : `, ${status}`), toneOf(status)),
      ),
      state(subject),
      day(subject.created_at),
    ],
    empty: (asked) => (asked.contains ? "No subject's id holds that." : "Nobody is enrolled yet."),
  });
}

/** A whole id is found at once, however far down the list it is. */
async function read(query) {
  const page = await get("subjects", query);
  const items = page.items.filter((subject) => subject.subject_id !== query.contains);
  const mayBeId = !query.cursor && !/^\.{0,2}$/.test(query.contains ?? "");
  const exact = mayBeId && (await get(of("subjects", query.contains)).catch(unknown));
  return {
    ...page,
    items: exact && exact.subject_id === query.contains ? [exact, ...items] : items,
  };
}

function unknown(error) {
  if (error.reply?.status !== 404 && error.reply?.status !== 422) throw error;
}

export const state = ({ locked_until, failures }) =>
  locked_until
    ? badge("Locked", "bad")
    : failures
      ? badge(count(failures, "failure"), "unsure")
      : "Active";
