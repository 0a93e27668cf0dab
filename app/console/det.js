// A DET curve: false rejections against false matches, both on a normal-deviate scale.

import { h, svg } from "./dom.js";
import { percent } from "./words.js";

const [LEFT, RIGHT, TOP, BOTTOM] = [56, 388, 10, 232];
const FMR_TICKS = [0.0001, 0.001, 0.01, 0.1, 0.4];
const FNMR_TICKS = [0.001, 0.01, 0.1, 0.5, 0.9, 0.99];
const COLOURS = 4;

// Tukey's approximation to the normal quantile, but for its scale.
const deviate = (share) => share ** 0.14 - (1 - share) ** 0.14;

function axis(ticks, start, end) {
  const [low, high] = [ticks[0], ticks.at(-1)];
  const place = (share) =>
    (deviate(Math.min(Math.max(share, low), high)) - deviate(low)) / (deviate(high) - deviate(low));
  return (share) => start + (end - start) * place(share);
}

const [x, y] = [axis(FMR_TICKS, LEFT, RIGHT), axis(FNMR_TICKS, BOTTOM, TOP)];

export const swatch = (number) => h("span", { class: `swatch series-${number % COLOURS}` });

export function detChart(rates) {
  const curve = ({ corpus, det }, number) =>
    svg(
      "polyline",
      {
        class: `series-${number % COLOURS}`,
        points: det.map(({ fmr, fnmr }) => `${x(fmr)},${y(fnmr)}`).join(" "),
      },
      svg("title", {}, corpus),
    );
  const label = (text, attributes) => svg("text", { "text-anchor": "middle", ...attributes }, text);
  return svg(
    "svg",
    { class: "det", viewBox: "0 0 404 272", role: "img", "aria-label": "DET curve" },
    FMR_TICKS.map((tick) => [
      svg("path", { d: `M${x(tick)} ${TOP}V${BOTTOM}` }),
      label(percent(tick), { x: x(tick), y: BOTTOM + 17 }),
    ]),
    FNMR_TICKS.map((tick, at) => [
      svg("path", { d: `M${LEFT} ${y(tick)}H${RIGHT}` }),
      label(`${at ? "" : "≤"}${percent(tick)}`, {
        x: LEFT - 6,
        y: y(tick) + 4,
        "text-anchor": "end",
      }),
    ]),
    label("False matches", { x: (LEFT + RIGHT) / 2, y: BOTTOM + 36 }),
    label("False rejections", { transform: `translate(12 ${(TOP + BOTTOM) / 2}) rotate(-90)` }),
    rates.map(curve),
  );
}
