// A filtered table that is read a page at a time.

import { button, card, errorPlace, fill, h, submit, table } from "./dom.js";

const PAGE = 50;
// A search may bring empty pages. After this many, the reader is asked whether to go on.
const MOST_REQUESTS = 20;

/** `query()` reads the filters. `read` takes that with a cursor and limit, and gives a page. */
export function listing({ filters, query, read, columns, row, empty }) {
  const [errors, results] = [errorPlace(), h("div", { class: "stack" })];
  const status = h("p", { class: "hint", role: "status" });
  let [asked, items, cursor] = [{}, [], null];

  async function more() {
    const before = items.length;
    for (let sent = 0; sent < MOST_REQUESTS; sent++) {
      const page = await read({ ...asked, cursor, limit: PAGE });
      items.push(...page.items);
      cursor = page.next;
      if (!cursor || items.length > before) break;
    }
    fill(results, items.length > 0 && table(columns, items.map(row)));
    fill(
      status,
      items.length
        ? `${items.length.toLocaleString()} shown.`
        : cursor
          ? "None so far."
          : empty(asked),
    );
    further.hidden = !cursor;
  }

  const search = errors.guard(() => {
    [asked, items, cursor, further.hidden] = [query(), [], null, true];
    fill(results);
    fill(status, "Searching…");
    return more().catch((error) => {
      fill(status);
      throw error;
    });
  });
  const further = button("Show more", errors.guard(more));
  search();
  return card(
    h(
      "form",
      { class: "row filters", role: "search", onsubmit: search },
      filters,
      submit("Search"),
    ),
    errors.element,
    results,
    h("div", { class: "row" }, status, further),
  );
}
