// The list's column heads and its rows.
/** @import { Child, ContentMatch, Filter, Group, Row } from "../types.js" */
import { icon, limitsHit, markedSum, outcomePill, queryOf } from "../shared/controls.js";
import { classes, el, marked } from "../shared/dom.js";
import {
  compact,
  dollars,
  dotted,
  duration,
  elapsed,
  hasEnded,
  moment,
  oneLine,
  plural,
  signalLabel,
  whole,
} from "../shared/format.js";
import { asText } from "../shared/json.js";
import { clock } from "../shared/live.js";
import { scorePills } from "../shared/scores.js";
import { excerpt, searchPattern } from "../shared/search.js";
import { settings } from "../shared/settings.js";
import { COLUMNS } from "./runs.js";
import { listFilters } from "./tabs.js";

const MAX_PILLS = 2;
const NEAR_TURNS = 25;

/** @param {string} sort @param {(sort: string) => void} sortBy */
export const columnHeads = (sort, sortBy) =>
  Object.entries(COLUMNS).map(([name, [label]]) => {
    const [first, second] = name === "name" || name === "message" ? [name, `-${name}`] : [`-${name}`, name];
    const arrow = sort === name ? " ↑" : sort === `-${name}` && " ↓";
    const onclick = () => sortBy(sort === first ? second : first);
    const attributes = { title: settings.metrics[name], "aria-pressed": !!arrow, onclick };
    return el(`button.at-${name}`, attributes, label, arrow);
  });

/**
 * The link tells the run page of the turns around it, and of the filters to come back to.
 * @param {Row} row @param {Row[]} turns its session's runs @param {Filter} filter
 * @param {ContentMatch & { word?: string }} match
 */
function runAddress(row, turns, filter, { step, word }) {
  if (row.format === "json") return `${row.id}/report.json`;
  const pages = turns.filter((turn) => turn.format !== "json");
  const first = Math.max(pages.indexOf(row) - NEAR_TURNS, 0);
  const ids = pages.slice(first, first + 2 * NEAR_TURNS + 1).map((turn) => turn.id);
  const session = ids.length > 1 && { turns: ids.join("."), first: `${first}`, count: `${pages.length}` };
  const spare = location.pathname.endsWith("/agent-report-index.html") ? "1" : "";
  const fragment = queryOf({ ...session, spare, step, q: step && word, filters: listFilters(filter) });
  return `${row.id}/index.html${fragment && `#${fragment}`}`;
}

/** @param {string} name @param {string | undefined} title @param {Child[]} children */
const cell = (name, title, ...children) => el(`span.at-${name}`, { title }, children);

/** One line of a cell, if there is any text. @param {Child} text @param {string} [className] */
const cellLine = (text, className) => text && el("span.clip", { class: className }, text);

/**
 * The first pills, and a count of the rest.
 * @param {HTMLElement[]} pills
 */
function fewPills(pills) {
  const rest = pills.slice(MAX_PILLS);
  const title = rest.map((pill) => pill.title || pill.textContent).join("\n");
  return [
    pills.slice(0, MAX_PILLS),
    rest.length > 0 && el("span.pill.neutral", { title }, `+${rest.length}`),
  ];
}

/**
 * What stands beneath the outcome: the error, the limit that was hit, or where the run stopped.
 * @param {Row} row
 */
function reasonFor({ outcome, focus, error, signals }) {
  if (outcome !== "failed" && focus) return `${hasEnded(outcome) ? "in" : "last seen in"} ${focus.name}`;
  const limits = limitsHit(signals).map((name) => settings.signals[name][0]);
  return error ?? limits.join(", ");
}

/** @param {Row} row */
function figureCells(row, ticking = false) {
  const { chatCalls = 0, toolCalls = 0 } = row;
  const counts = Object.entries(row.signals ?? {});
  const labels = counts.map(([name, count]) => signalLabel(name, count));
  if (row.lostSpans) labels.push(`${plural(row.lostSpans, "span")} lost`);
  /** @param {string} name @param {Child} sum */
  const total = (name, sum) => (sum ? cell(name, "", sum) : cell(name, "unknown", el("span.muted", "–")));
  const pills = labels.map((label, at) =>
    el(`span.pill.${counts[at]?.[0] === "errors" ? "error" : "warn"}`, label),
  );
  const calls = `${plural(chatCalls, "model call")}, ${plural(toolCalls, "tool call")}`;
  // A session's sum is open if any of its runs is.
  const time = row.hasOpenPart ? `≥${duration(row.durationMs)}` : elapsed(row.durationMs, row.outcome);
  return [
    cell("signals", labels.join(", "), fewPills(pills)),
    cell("duration", "", ticking ? clock(row.startedAt) : time),
    cell("calls", calls, whole(chatCalls + toolCalls)),
    total("tokens", markedSum(row, "tokens", compact)),
    total("cost", markedSum(row, "costUsd", dollars)),
  ];
}

/**
 * @param {Row} row @param {Row[]} turns @param {Filter} filter
 * @param {ContentMatch & { word?: string }} match the line in which the search found `word`, if any
 */
export function runRow(row, turns, filter, match) {
  const { outcome, firstMessage = "" } = row;
  const meta = Object.entries(row.meta ?? {})
    .map(([name, value]) => `${name}=${oneLine(asText(value), 60)}`)
    .join("  ");
  const pattern = searchPattern(match.word ?? "");
  const said = match.line ? marked(excerpt(match.line, pattern), pattern) : oneLine(firstMessage, 200);
  const reason = reasonFor(row);
  const about = dotted(
    row.replayOf && "replay",
    turns.length > 1 && `turn ${turns.indexOf(row) + 1}`,
    row.format === "json" && "JSON only",
  );
  const pills = el("span.line", outcomePill(outcome, row.signals), fewPills(scorePills(row.scores)));
  const href = runAddress(row, turns, filter, match);
  return el(
    `a.run.is-${outcome}`,
    { class: classes(filter.group && row.sessionId && "turn"), href },
    cell("time", new Date(row.startedAt).toString(), moment(row.startedAt)),
    cell(
      "name",
      dotted(row.name, row.service, row.sessionId),
      el("b.clip", oneLine(row.name)),
      cellLine(about, "aside"),
    ),
    cell(
      "message",
      dotted(match.line, firstMessage, meta),
      cellLine(said, "said"),
      cellLine(meta, "aside meta"),
    ),
    cell("outcome", reason, pills, cellLine(oneLine(reason), "aside why")),
    figureCells(row, settings.live && outcome === "running"),
  );
}

/**
 * @param {Group} group
 * @param {{ href: string } | { "aria-expanded": boolean, onclick: () => void }} action
 */
export function sessionRow(group, action) {
  const listed = group.runs.length < group.turns ? `, ${whole(group.runs.length)} listed` : "";
  const size = cellLine(plural(group.turns, "run") + listed, "aside");
  const outcome = el("span.line", outcomePill(group.outcome, group.signals));
  return el(
    "href" in action ? "a.run.session" : "button.run.session",
    action,
    cell("time", "Its latest run", icon("right"), moment(group.startedAt, false)),
    cell("name", group.name, el("b.clip", group.name), size),
    cell("message", "", cellLine(oneLine(group.runs[0].firstMessage ?? "", 200), "said")),
    cell("outcome", "Of its latest run, unless any hit a limit", outcome),
    figureCells(group),
  );
}
