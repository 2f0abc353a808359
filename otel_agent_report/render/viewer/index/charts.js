// The charts above the list, of the runs that pass the filter.
/** @import { Row } from "../types.js" */
import { barChart } from "../shared/chart.js";
import { el } from "../shared/dom.js";
import { compact, dollars, dotted, duration, moment, signalLabel, whole } from "../shared/format.js";
import { settings } from "../shared/settings.js";
import { lacks, sumText } from "../shared/sums.js";
import { sumRows } from "./runs.js";
import { durationPercentiles, timeBuckets } from "./series.js";

/** @param {Row[]} rows @param {Row[]} [parts] the sums of all parts of `rows`, which are quicker to add up */
function figuresOf(rows, parts = rows) {
  const count = (/** @type {string} */ outcome) => rows.filter((row) => row.outcome === outcome).length;
  const [p50, p95] = durationPercentiles(rows);
  return {
    ...sumRows(parts),
    count: rows.length,
    failed: count("failed"),
    recovered: count("recovered"),
    p50,
    p95,
  };
}

/**
 * @typedef {ReturnType<typeof figuresOf>} Figures
 * @returns {{ title: string, hint: string, tones: string[], format: (value: number) => string,
 *   layers: (figures: Figures) => (number | undefined)[], says: (figures: Figures) => string[] }[]}
 */
const chartKinds = () => [
  {
    title: "Runs",
    hint: "Runs by their start time: failed in red, recovered in amber. A duplicate is another run's model calls, traced again.",
    tones: ["neutral pale", "warn", "error"],
    format: whole,
    layers: ({ count, failed, recovered }) => [count - failed - recovered, recovered, failed],
    says: ({ count, failed, recovered }) => [
      whole(count),
      dotted(failed && `${whole(failed)} failed`, recovered && `${whole(recovered)} recovered`),
    ],
  },
  {
    title: "Errors",
    hint: `${settings.signals.errors[2]} In amber: retried calls.`,
    tones: ["error", "warn"],
    format: whole,
    layers: ({ signals }) => [signals.errors, signals.retries],
    says: ({ signals }) => [whole(signals.errors ?? 0), signalLabel("retries", signals.retries ?? 0)],
  },
  {
    title: "Tokens",
    hint: `${settings.metrics.tokens} The pale part is cached.`,
    tones: ["chat pale", "chat"],
    format: compact,
    layers: ({ tokens, cachedTokens = 0 }) => [cachedTokens, tokens && Math.max(tokens - cachedTokens, 0)],
    says: (sums) => [
      sumText(sums, "tokens", compact),
      dotted(lacks(sums, "tokens"), sums.cachedTokens && `${compact(sums.cachedTokens)} cached`),
    ],
  },
  {
    title: "Estimated cost",
    hint: settings.metrics.cost,
    tones: ["tool"],
    format: dollars,
    layers: ({ costUsd }) => [costUsd],
    says: (sums) => [sumText(sums, "costUsd", dollars), lacks(sums, "costUsd")],
  },
  {
    title: "Duration",
    hint: "The median (p50) and, paler, the 95th percentile (p95) of the runs that have ended.",
    tones: ["agent", "agent pale"],
    format: duration,
    layers: ({ p50 = 0, p95 = 0 }) => [p50, p95 - p50],
    says: ({ p50, p95 }) => (p50 === undefined ? [] : [`p50 ${duration(p50)}`, `p95 ${duration(p95)}`]),
  },
];

/**
 * @param {Row[]} rows newest first
 * @param {(time: string) => void} narrow to a bar's time
 * @param {string} others the runs that were left out of `rows`
 */
export function chartsOf(rows, narrow, others = "") {
  const buckets = timeBuckets(rows).map((bucket) => ({ ...bucket, figures: figuresOf(bucket.rows) }));
  const total = figuresOf(rows, /** @type {any[]} */ (buckets.map(({ figures }) => figures)));
  const seconds = buckets.length > 0 && buckets[0].to - buckets[0].from < 60e3;
  const ends = buckets.length
    ? [buckets[0].from, buckets[buckets.length - 1].to].map((time) => moment(time, seconds))
    : ["\xa0"];
  return chartKinds().map(({ title, hint, tones, format, layers, says }) => {
    const bars = buckets.map(({ from, to, figures }) => ({
      values: layers(figures),
      label: () =>
        `${moment(from, seconds)}: ${figures.count ? dotted(...says(figures)) || "unknown" : "no runs"}`,
      pick: () => narrow(`${from}-${to}`),
    }));
    const [headline, note] = rows.length ? says(total) : [];
    const leftOut = title === "Runs" && others && `${others} left out`;
    const figure = headline ? el("b", headline) : el("b.muted", rows.length ? "unknown" : "–");
    const line = el("div.headline", figure, " ", el("span.muted", dotted(note, leftOut)));
    return barChart(el("div", { title: hint }, el("h3", title), line), bars, tones, format, ends);
  });
}
