// A chart of stacked bars, with a line of text for the bar under the pointer or the keyboard.
/** @import { Bar, Child } from "../types.js" */
import { classes, el } from "./dom.js";

/** @param {Bar} bar */
const barTotal = (bar) => bar.values.reduce((/** @type {number} */ total, value) => total + (value ?? 0), 0);

/**
 * @param {Child} caption @param {Bar[]} bars @param {string[]} tones a class for each layer, from the bottom
 * @param {(value: number) => string} format @param {string[]} ends the labels under the first and last bars
 */
export function barChart(caption, bars, tones, format, ends) {
  const peak = Math.max(0, ...bars.map(barTotal));
  const readout = el("div.readout", { "aria-live": "polite" });
  let active = -1;

  /** @param {number} position */
  function point(position) {
    columns[active]?.classList.remove("active");
    columns[(active = position)]?.classList.add("active");
    readout.textContent = bars[position]?.label() ?? "";
  }

  /** @param {KeyboardEvent} event */
  function onkeydown(event) {
    const move = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    const from = active < 0 ? bars.findIndex((bar) => bar.current) : active;
    if (move) point(Math.min(Math.max(from + move, 0), bars.length - 1));
    else if (event.key === "Enter") bars[from]?.pick?.();
    else return;
    event.preventDefault();
  }

  const columns = bars.map(({ values, current, flagged, pick }, position) => {
    const height = (/** @type {number} */ value) => ({ height: `${(value / peak) * 100}%` });
    const layers = values.map((value, at) => value && el(`i.${tones[at]}`, { style: height(value) }));
    const events = { onclick: pick, onpointerenter: () => point(position) };
    return el(
      "div.column",
      { class: classes(current && "current", flagged && "flagged"), ...events },
      layers,
    );
  });
  const label = "Chart. The left and right arrows read its bars, and Enter picks one.";
  const events = { onkeydown, onpointerleave: () => point(-1), onblur: () => point(-1) };
  const labels = ends.map((end) => el("span", end));
  return el(
    "figure.chart",
    el("figcaption", caption),
    el("div.peak", peak ? format(peak) : "\xa0"),
    el("div.plot", { role: "group", "aria-label": label, tabindex: 0, ...events }, columns),
    el("div.ends", labels, readout),
  );
}
