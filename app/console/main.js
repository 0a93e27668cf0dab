// Signing in, and showing the page that the address names.

import { get, useKey } from "./api.js";
import { auditPage } from "./audit.js";
import { card, errorPlace, field, fill, h, hint, submit } from "./dom.js";
import { enrollPage } from "./enroll.js";
import { identifyPage } from "./identify.js";
import { modelsPage } from "./models.js";
import { shared } from "./navigation.js";
import { activityPage } from "./activity.js";
import { subjectPage } from "./subject.js";
import { subjectsPage } from "./subjects.js";
import { verifyPage } from "./verify.js";

const PAGES = {
  enroll: { title: "Enrol", build: enrollPage },
  verify: { title: "Verify", build: verifyPage },
  identify: { title: "Identify", build: identifyPage },
  subjects: { title: "Subjects", build: subjectsPage },
  subject: { title: "Subject", build: subjectPage, under: "subjects" },
  activity: { title: "Activity", build: activityPage },
  audit: { title: "Audit", build: auditPage },
  models: { title: "Models", build: modelsPage },
};
const [main, nav, signOut] = ["main", "nav", "#sign-out"].map((one) => document.querySelector(one));
let leaving = new AbortController();

/** `build` gets a signal that fires when its page is left. */
async function show(title, build) {
  leaving.abort();
  const { signal } = (leaving = new AbortController());
  const heading = h("h1", { tabindex: "-1" }, title);
  const errors = errorPlace();
  document.title = `${title} · Earmark`;
  fill(main, heading, errors.element);
  heading.focus();
  await errors.guard(async () => {
    const content = await build(signal);
    if (!signal.aborted) main.append(content);
  })();
}

function route() {
  if (nav.hidden) return;
  const asked = location.hash.slice(1);
  const name = Object.hasOwn(PAGES, asked) ? asked : "enroll";
  const links = Object.entries(PAGES).filter(([, page]) => !page.under);
  const current = (one) => one === (PAGES[name].under ?? name) && "page";
  fill(
    nav,
    links.map(([one, { title }]) =>
      h("a", { href: `#${one}`, "aria-current": current(one) }, title),
    ),
  );
  show(PAGES[name].title, PAGES[name].build);
}

async function signIn(why) {
  useKey("");
  Object.assign(shared, { subjectId: "", auditOf: "" });
  nav.hidden = signOut.hidden = true;
  const key = h("input", {
    type: "password",
    required: true,
    autocomplete: "off",
    pattern: "\\s*[!-~]+\\s*",
  });
  const errors = errorPlace();
  const onsubmit = errors.guard(async () => {
    useKey(key.value);
    shared.models = await get("models");
    nav.hidden = signOut.hidden = false;
    route();
  });
  fill(errors.element, why);
  const form = h(
    "form",
    { class: "narrow", onsubmit },
    card(
      field("Admin key", key),
      hint(
        "A new store prints one when it first starts. To make another: ",
        h("code", {}, "earmark keys create --name console --role admin"),
      ),
      errors.element,
      submit("Sign in"),
      hint("The key is forgotten when you close or reload this page."),
    ),
  );
  await show("Sign in", () => form);
  key.focus();
}

addEventListener("hashchange", route);
addEventListener("unauthenticated", () => nav.hidden || signIn("The key is no longer valid."));
signOut.addEventListener("click", () => signIn());
// A file that misses the tray would otherwise replace the page.
for (const name of ["dragover", "drop"]) addEventListener(name, (event) => event.preventDefault());
signIn();
