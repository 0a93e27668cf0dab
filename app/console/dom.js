// Building the page. Strings only ever become text nodes.

export function h(tag, attributes = {}, ...children) {
  return dressed(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes = {}, ...children) {
  return dressed(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function dressed(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice("on".length), value);
    else if (value !== false && value != null)
      element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, ...children);
}

const shown = (children) => children.flat(Infinity).filter((child) => child || child === 0);

export function fill(element, ...children) {
  element.replaceChildren(...shown(children));
  return element;
}

/** Isolated, so that right-to-left text can't reorder what is around it. */
export const userText = (text) => h("bdi", { class: "user" }, text);

export const card = (...children) => h("section", { class: "card" }, children);

export const hint = (...children) => h("p", { class: "hint" }, children);

export const badge = (text, tone = "") => h("span", { class: `badge ${tone}` }, text);

export const button = (label, onclick, kind = "") =>
  h("button", { type: "button", class: kind, onclick }, label);

export const submit = (label) => h("button", { class: "primary" }, label);

export const field = (label, control) =>
  h("label", { class: "field" }, h("span", {}, label), control);

export const choice = (label, control) => h("label", { class: "choice" }, control, label);

export const textInput = (attributes) =>
  h("input", { autocomplete: "off", autocapitalize: "off", spellcheck: "false", ...attributes });

/** `options` maps values to labels. */
export const select = (options) =>
  h(
    "select",
    {},
    Object.entries(options).map(([value, label]) => h("option", { value }, label)),
  );

export function bar(share, tone = "") {
  const filled = h("span", { class: `fill ${tone}` });
  filled.style.width = `${100 * Math.min(1, share)}%`;
  return h("span", { class: "bar", "aria-hidden": "true" }, filled);
}

/** At phone width each row becomes a card, which takes its labels from `data-label`. */
export function table(columns, rows) {
  const cells = (row) =>
    row.map((cell, at) => h("td", { "data-label": columns[at] }, h("span", {}, cell)));
  return h(
    "table",
    {},
    h(
      "thead",
      {},
      h(
        "tr",
        {},
        columns.map((column) => h("th", { scope: "col" }, column)),
      ),
    ),
    h(
      "tbody",
      {},
      rows.map((row) => h("tr", {}, cells(row))),
    ),
  );
}

/** A place for errors. `guard` wraps a handler: one runs at a time, and its error is shown. */
export function errorPlace() {
  const element = h("p", { class: "error", role: "alert" });
  let busy = false;
  const guard = (handler) => async (event) => {
    event?.preventDefault();
    if (busy) return;
    busy = true;
    fill(element);
    const source = event?.currentTarget;
    source?.setAttribute("aria-busy", "true");
    try {
      await handler();
    } catch (error) {
      fill(element, error.message).scrollIntoView({ block: "nearest" });
    } finally {
      busy = false;
      source?.removeAttribute("aria-busy");
    }
  };
  return { element, guard };
}
