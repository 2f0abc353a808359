// The index's rows: reading them, and choosing, ordering and grouping them.
/** @import { ContentMatch, Filter, Group, Row, SortKey } from "../types.js" */
import { asText, parseExact } from "../shared/json.js";
import { addTotals } from "../shared/sums.js";
import { metaValues, OUTCOMES, parseQuery } from "./query.js";

/** @type {Record<string, [string, number]>} */
export const PERIODS = {
  "1h": ["Last hour", 3600e3],
  "24h": ["Last 24 hours", 86400e3],
  "7d": ["Last 7 days", 7 * 86400e3],
  "30d": ["Last 30 days", 30 * 86400e3],
};
// JSON between two tabs, which a torn line lacks. A run's begins with its id, revision, start and outcome.
const WHOLE_LINE = /\t((?:\["([\w-]+)",(\w+),([\d.e+-]+),"(\w+)"|\{)[^\t\n]*)\t\n/g;
const EAGER_COLUMNS = 4;

/**
 * The highest revision of a run wins.
 * @param {Map<string, Row>} runs @param {Row} row
 */
export function keepRow(runs, row) {
  if (!(row.revision < (runs.get(row.id)?.revision ?? 0))) runs.set(row.id, row);
}

/**
 * @param {string} text a line for each row, with its values in the order of `columns`
 * @param {string[]} columns
 */
export function readRows(text, columns) {
  /** @type {Map<string, Row>} */
  const runs = new Map();
  // Ordering and counting need only the first columns. The rest of a line is parsed when it is first read.
  class Line {
    /** @param {string[]} match */
    constructor(match) {
      this.json = match[1];
      this.id = match[2];
      this.revision = Number(match[3]);
      this.startedAt = Number(match[4]);
      this.outcome = match[5];
    }
  }
  for (let at = EAGER_COLUMNS; at < columns.length; at++) {
    Object.defineProperty(Line.prototype, columns[at], {
      get() {
        return (this.values ??= parseExact(this.json))[at] ?? undefined;
      },
    });
  }
  let lost = 0;
  for (const match of text.matchAll(WHOLE_LINE)) {
    if (match[2]) keepRow(runs, /** @type {any} */ (new Line(match)));
    else lost += JSON.parse(match[1]).lostSpans ?? 0;
  }
  return { runs, lost };
}

/**
 * For each name of meta, how many of the rows have each value.
 * @param {Row[]} rows
 */
export function metaCounts(rows) {
  /** @type {Map<string, Map<string, number>>} */
  const seen = new Map();
  for (const row of rows) {
    for (const name in row.meta) {
      const counts = seen.get(name) ?? new Map();
      for (const value of metaValues(row, name).map((each) => asText(each)))
        counts.set(value, (counts.get(value) ?? 0) + 1);
      seen.set(name, counts);
    }
  }
  return seen;
}

/** @param {string} time */
export const isDay = (time) => /^\d{4}-\d\d-\d\d$/.test(time);

/** @param {string} time a period's name, a day in the reader's zone, or two times in epoch ms @param {number} now */
export function timeRange(time, now) {
  if (isDay(time)) return [0, 24].map((hours) => new Date(`${time}T12:00`).setHours(hours));
  if (Object.hasOwn(PERIODS, time)) return [now - PERIODS[time][1], Infinity];
  return /^\d{1,15}-\d{1,15}$/.test(time) ? time.split("-").map(Number) : [-Infinity, Infinity];
}

/**
 * All of the filter but the status, so that each status can show its count.
 * @param {Row[]} rows @param {Filter} filter @param {number} now
 * @param {Record<string, ContentMatch>} [found] see `parseQuery`
 */
export function matchingRows(rows, { q, signal, time }, now, found) {
  const { tests } = parseQuery(q, found);
  const [from, to] = timeRange(time, now);
  if (signal) tests.unshift((row) => row.signals?.[signal]);
  return rows.filter(
    (row) => row.startedAt >= from && row.startedAt < to && tests.every((test) => test(row)),
  );
}

/** The list's columns, each with its heading and what it sorts by. @type {Record<string, [string, SortKey]>} */
export const COLUMNS = {
  time: ["Started", (row) => row.startedAt],
  name: ["Name", (row) => row.name.toLowerCase()],
  message: ["Request", (row) => row.firstMessage?.toLowerCase()],
  outcome: ["Outcome", (row) => -OUTCOMES.indexOf(row.outcome)],
  signals: ["Signals", (row) => Object.values(row.signals ?? {}).reduce((sum, count) => sum + count, 0)],
  duration: ["Duration", (row) => row.durationMs],
  calls: ["Calls", (row) => (row.chatCalls ?? 0) + (row.toolCalls ?? 0)],
  tokens: ["Tokens", (row) => row.tokens],
  cost: ["Est. cost", (row) => row.costUsd],
};

/**
 * Unknown figures come last either way.
 * @template {Row} R @param {R[]} rows @param {string} sort a key, after "-" for descending
 */
export function sortedRows(rows, sort) {
  const name = sort.replace("-", "");
  const keys = rows.map(COLUMNS[Object.hasOwn(COLUMNS, name) ? name : "time"][1]);
  const sign = sort.startsWith("-") ? -1 : 1;
  const order = [...rows.keys()].sort((one, other) => {
    const [a, b] = [keys[one], keys[other]];
    if (a === b) return 0;
    return a === undefined ? 1 : b === undefined ? -1 : a < b ? -sign : sign;
  });
  return order.map((at) => rows[at]);
}

/**
 * Each session's runs, from its first turn.
 * @param {Row[]} rows newest first
 */
export function sessionsOf(rows) {
  const turns = rows.filter((row) => row.sessionId).reverse();
  return Map.groupBy(turns, (row) => `${row.sessionId}`);
}

/** @param {Row[]} rows */
export function sumRows(rows) {
  /** @type {Partial<Row> & { signals: Record<string, number> }} */
  const sums = { signals: {} };
  for (const row of rows) {
    addTotals(sums, row);
    sums.durationMs = (sums.durationMs ?? 0) + (row.durationMs ?? 0);
    for (const name in row.signals) sums.signals[name] = (sums.signals[name] ?? 0) + row.signals[name];
  }
  return sums;
}

/**
 * A heading for each session, sorted by its sums, with its listed turns beneath. The sums cover all its turns.
 * @param {Row[]} rows newest first @param {Map<string, Row[]>} sessions @param {string} sort
 * @param {Set<string>} closed
 * @returns {(Row | Group)[]}
 */
export function groupedRows(rows, sessions, sort, closed) {
  const groups = [...sessionsOf(rows)].map(([name, runs]) => {
    const turns = sessions.get(name) ?? runs;
    const { startedAt, outcome } = turns[turns.length - 1];
    return { ...sumRows(turns), id: `session ${name}`, name, startedAt, outcome, runs, turns: turns.length };
  });
  const outermost = /** @type {(Row | Group)[]} */ ([...groups, ...rows.filter((row) => !row.sessionId)]);
  return sortedRows(outermost, sort).flatMap((row) =>
    "runs" in row && !closed.has(row.id) ? [row, ...row.runs] : row,
  );
}
