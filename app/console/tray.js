// The clips of one request: recorded here, or dropped in.

import { button, errorPlace, fill, h, hint, userText } from "./dom.js";
import { record } from "./microphone.js";
import { count } from "./words.js";

const LONGEST_SECONDS = 120;

/** `goal()` gives {least, good, unit}, in seconds or sounds. `prepare()` runs before recording. */
export function clipTray({ signal, goal, prepare = () => {} }) {
  let [clips, recording, made] = [[], null, 0];
  const errors = errorPlace();
  const list = h("ul", { class: "clips", "aria-label": "Clips" });
  const level = h("meter", {
    "aria-label": "Microphone level",
    value: 0,
    high: 0.93,
    optimum: 0.5,
  });
  const progress = h("progress", { "aria-label": "Progress towards enough sound", value: 0 });
  const caption = hint();
  const toggle = button(
    "Record",
    errors.guard(() => (recording ? stop() : start())),
    "record",
  );
  const picker = h("input", {
    type: "file",
    multiple: true,
    hidden: true,
    onchange: () => add(picker.files),
  });
  const element = h(
    "div",
    {
      class: "tray",
      ondragover: () => element.classList.add("over"),
      ondragleave: () => element.classList.remove("over"),
      ondrop: (event) => add(event.dataTransfer.files),
    },
    h(
      "div",
      { class: "row" },
      toggle,
      button("Add files", () => picker.click()),
      hint("or drop them here"),
      picker,
    ),
    h("div", { class: "gauges" }, h("span", {}, "Level"), level, h("span", {}, "Heard"), progress),
    caption,
    list,
    errors.element,
  );

  const announce = () => element.dispatchEvent(new Event("input", { bubbles: true }));

  function add(files) {
    clips.push(...[...files].map((file) => ({ name: file.name, content: file })));
    announce();
    picker.value = "";
    element.classList.remove("over");
    refresh();
  }

  async function start() {
    announce();
    await prepare();
    const entry = { name: `Recording ${++made}`, seconds: 0, sounds: 0, elapsed: 0 };
    const { clip, stop: end } = await record((now) => {
      Object.assign(entry, now);
      level.value = now.level;
      showProgress([...clips, entry]);
      if (now.elapsed > LONGEST_SECONDS) stop();
    });
    // It also ends by itself, if the microphone is unplugged.
    const ended = clip.then((content) => {
      clips.push({ ...entry, content });
      recording = null;
      refresh();
    });
    recording = { end, ended };
    refresh();
    if (signal.aborted) stop();
  }

  function stop() {
    recording?.end();
    return recording?.ended;
  }

  function showProgress(heard) {
    const { least, good, unit } = goal();
    const total = heard.reduce((sum, clip) => sum + (clip[unit] ?? 0), 0);
    const amount = (number) =>
      unit === "seconds" ? `${Math.round(number)} s` : count(Math.round(number), "sound");
    const more =
      total < least
        ? `Aim for ${amount(good)}`
        : total < good
          ? `Enough, but ${amount(good)} is better`
          : "That is plenty";
    progress.value = total / good;
    progress.classList.toggle("enough", total >= least);
    const files = heard.some((clip) => !(unit in clip))
      ? " Files are measured when they are sent."
      : "";
    fill(caption, total ? `About ${amount(total)} recorded. ` : "", `${more}.`, files);
  }

  function refresh() {
    fill(toggle, recording ? "Stop" : "Record").classList.toggle("on", Boolean(recording));
    level.value = 0;
    showProgress(clips);
    fill(list, clips.map(row));
  }

  function row(clip) {
    const size = clip.elapsed
      ? `${clip.elapsed.toFixed(1)} s`
      : `${Math.ceil(clip.content.size / 1000)} kB`;
    const drop = () => {
      clips = clips.filter((one) => one !== clip);
      refresh();
      toggle.focus();
    };
    const remove = h(
      "button",
      { type: "button", class: "quiet", "aria-label": `Remove ${clip.name}`, onclick: drop },
      "Remove",
    );
    return h("li", {}, userText(clip.name), h("span", { class: "hint" }, size), remove);
  }

  /** Hands `send` the clips. They stay in the tray unless it succeeds. */
  async function use(send) {
    await stop();
    const sent = [...clips];
    if (!sent.length) throw new Error("Record a clip, or add a file.");
    const reply = await send(sent.map((clip) => clip.content));
    clips = clips.filter((clip) => !sent.includes(clip));
    refresh();
    return { reply, names: sent.map((clip) => clip.name) };
  }

  signal.addEventListener("abort", stop);
  refresh();
  return { element, use, refresh };
}
