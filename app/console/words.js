// The service's codes and numbers, in plain words.

const TONES = {
  good: ["accept", "match", "enrolled", "ok"],
  bad: ["reject", "no_match", "refused"],
  unsure: ["retry", "collecting", "repeat"],
};

export const toneOf = (outcome) => Object.keys(TONES).find((tone) => TONES[tone].includes(outcome));

/** `below_threshold` becomes "Below threshold". */
export const spelt = (code) => code[0].toUpperCase() + code.slice(1).replaceAll("_", " ");

export const count = (number, thing, things = `${thing}s`) =>
  `${number.toLocaleString()} ${number === 1 ? thing : things}`;

export const percent = (share) => `${Number((100 * share).toPrecision(share < 0.1 ? 2 : 3))}%`;

export const moment = (time) =>
  new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "medium" });

export const day = (time) => new Date(time).toLocaleDateString([], { dateStyle: "medium" });

export const odds = (score) => `1 in ${Number((10 ** score).toPrecision(2)).toLocaleString()}`;

export const localTime = () => new Date().toTimeString().slice(0, "21:30".length);
