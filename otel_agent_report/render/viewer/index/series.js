// Runs in stretches of time, for the charts.
/** @import { Row } from "../types.js" */
import { hasEnded } from "../shared/format.js";

const MAX_BUCKETS = 40;
const [HOUR_MS, DAY_MS] = [3600e3, 86400e3];
const WIDTHS_MS = [1, 2, 5, 15, 30, 60, 120, 300, 900, 1800, 3600, 7200, 21600, 43200, 86400].map(
  (seconds) => seconds * 1000,
);

/**
 * Buckets begin on the reader's round hours and days, also after the clocks change.
 * @param {Row[]} rows newest first
 */
export function timeBuckets(rows) {
  if (!rows.length) return [];
  const [oldest, newest] = [rows[rows.length - 1].startedAt, rows[0].startedAt];
  const least = (newest - oldest) / (MAX_BUCKETS - 1);
  const width = WIDTHS_MS.find((each) => each >= least) ?? Math.ceil(least / DAY_MS) * DAY_MS;
  /** @param {number} hours by the clock, from the midnight before the oldest run */
  const clockTime = (hours) => new Date(oldest).setHours(hours, 0, 0, 0);
  /** @param {number} number */
  const edge = (number) =>
    width > HOUR_MS ? clockTime((number * width) / HOUR_MS) : clockTime(0) + number * width;
  let number = Math.max(Math.floor((oldest - clockTime(0)) / width) - 1, 0);
  while (edge(number + 1) <= oldest) number++;
  const buckets = [];
  for (let end = rows.length; end > 0; number++) {
    const [from, to] = [edge(number), edge(number + 1)];
    let start = end;
    while (start > 0 && rows[start - 1].startedAt < to) start--;
    buckets.push({ from, to, rows: rows.slice(start, end) });
    end = start;
  }
  return buckets;
}

/**
 * The p50 and p95 of the runs that have ended, interpolated. Replays, whose model answers at once, are left out.
 * @param {Row[]} rows
 */
export function durationPercentiles(rows) {
  const ended = rows.filter(({ outcome, replayOf }) => hasEnded(outcome) && !replayOf);
  const sorted = new Float64Array(ended.map((row) => row.durationMs)).sort();
  return [0.5, 0.95].map((share) => {
    const rank = (sorted.length - 1) * share;
    const below = sorted[Math.floor(rank)];
    return sorted.length ? below + (sorted[Math.ceil(rank)] - below) * (rank % 1) : undefined;
  });
}
