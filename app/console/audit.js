import { get } from "./api.js";
import { badge, field, h, select, textInput, userText } from "./dom.js";
import { listing } from "./listing.js";
import { shared } from "./navigation.js";
import { moment, spelt, toneOf } from "./words.js";

const OUTCOMES = [
  "accept",
  "reject",
  "retry",
  "match",
  "no_match",
  "enrolled",
  "collecting",
  "refused",
];
const anyOf = (codes) =>
  select({ "": "Any", ...Object.fromEntries(codes.map((code) => [code, spelt(code)])) });

export async function auditPage() {
  const [{ components }, keys] = await Promise.all([get("openapi.json"), get("keys")]);
  const keyNames = new Map(keys.map((key) => [key.id, key.name]));
  const [event, outcome] = [anyOf(components.schemas.Event.enum), anyOf(OUTCOMES)];
  const [subject, onDay] = [textInput({ value: shared.auditOf }), h("input", { type: "date" })];
  shared.auditOf = "";

  function query() {
    const since = onDay.value && new Date(`${onDay.value}T00:00`);
    const until = since && new Date(new Date(since).setDate(since.getDate() + 1));
    const span = since && { since: since.toISOString(), until: until.toISOString() };
    return { event: event.value, outcome: outcome.value, subject_id: subject.value, ...span };
  }

  return listing({
    filters: [
      field("Subject id", subject),
      field("Event", event),
      field("Outcome", outcome),
      field("Day", onDay),
    ],
    query,
    read,
    columns: ["Time", "Event", "Outcome", "Subject", "Key", "Details"],
    row: (entry) => [
      moment(entry.at),
      spelt(entry.event),
      entry.outcome && badge(spelt(entry.outcome), toneOf(entry.outcome)),
      entry.subject_id
        ? userText(entry.subject_id)
        : entry.subject_ref && h("i", { title: entry.subject_ref }, "erased"),
      entry.key_id && userText(keyNames.get(entry.key_id) ?? entry.key_id),
      h("span", { class: "hint" }, Object.entries(entry.details).map(detail).join(" · ")),
    ],
    empty: () => "No entry fits.",
  });
}

/** The trail itself names nobody. */
async function read(query) {
  const page = await get("audit", query);
  const refs = [...new Set(page.items.map((entry) => entry.subject_ref).filter(Boolean))];
  const subjects = refs.length ? (await get("subjects", { ref: refs })).items : [];
  const ids = new Map(subjects.map((subject) => [subject.ref, subject.subject_id]));
  const items = page.items.map((entry) => ({ ...entry, subject_id: ids.get(entry.subject_ref) }));
  return { ...page, items };
}

const detail = ([name, value]) =>
  `${name.replaceAll("_", " ")} ${typeof value === "number" && value > 0.1 ? +value.toFixed(2) : value}`;
