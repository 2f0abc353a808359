// Runs in equal stretches of time, for the charts.
/** @import { Row } from "../types.js" */

const MAX_BUCKETS = 40;
const WIDTHS_MS = [1, 2, 5, 15, 30, 60, 120, 300, 900, 1800, 3600, 7200, 21600, 43200, 86400].map(
  (seconds) => seconds * 1000,
);

/**
 * Buckets begin on the reader's round hours and days.
 * @param {Row[]} rows newest first, at least one
 */
export function timeBuckets(rows) {
  const [oldest, newest] = [rows[rows.length - 1].startedAt, rows[0].startedAt];
  const least = (newest - oldest) / (MAX_BUCKETS - 1);
  const width = WIDTHS_MS.find((each) => each >= least) ?? Math.ceil(least / 86400e3) * 86400e3;
  const offset = new Date(oldest).getTimezoneOffset() * 60e3;
  const round = Math.min(width, 86400e3);
  const start = Math.floor((oldest - offset) / round) * round + offset;
  const buckets = Array.from({ length: Math.floor((newest - start) / width) + 1 }, (_, at) => ({
    from: start + at * width,
    to: start + (at + 1) * width,
    rows: /** @type {Row[]} */ ([]),
  }));
  for (const row of rows) buckets[Math.floor((row.startedAt - start) / width)].rows.push(row);
  return buckets;
}

/**
 * The p50 and p95 of the runs that have ended, interpolated.
 * @param {Row[]} rows
 */
export function durationPercentiles(rows) {
  const ended = rows.filter(({ outcome }) => outcome !== "running" && outcome !== "interrupted");
  const sorted = new Float64Array(ended.map((row) => row.durationMs)).sort();
  return [0.5, 0.95].map((share) => {
    const rank = (sorted.length - 1) * share;
    const below = sorted[Math.floor(rank)];
    return sorted.length ? below + (sorted[Math.ceil(rank)] - below) * (rank % 1) : undefined;
  });
}
