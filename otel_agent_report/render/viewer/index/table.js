// The list's column heads and its rows.
/** @import { Child, ContentMatch, Filter, Group, Row, Settings } from "../types.js" */
import { icon, limitsHit, markedSum, outcomePill, queryOf } from "../shared/controls.js";
import { classes, el, marked } from "../shared/dom.js";
import {
  compact,
  dollars,
  dotted,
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
import { listFilters } from "./tabs.js";

const MAX_PILLS = 2;
const NEAR_TURNS = 25;
const COLUMN_HEADS = {
  time: "Started",
  name: "Name",
  message: "Request",
  outcome: "Outcome",
  signals: "Signals",
  duration: "Duration",
  calls: "Calls",
  tokens: "Tokens",
  cost: "Est. cost",
};

/** @param {Settings} settings @param {string} sort @param {(sort: string) => void} sortBy */
export const columnHeads = (settings, sort, sortBy) =>
  Object.entries(COLUMN_HEADS).map(([name, label]) => {
    const [first, second] = name === "name" || name === "message" ? [name, `-${name}`] : [`-${name}`, name];
    const arrow = sort === name ? " ↑" : sort === `-${name}` && " ↓";
    const onclick = () => sortBy(sort === first ? second : first);
    return el(
      "button",
      { class: `at-${name}`, title: settings.metrics[name], "aria-pressed": !!arrow, onclick },
      label,
      arrow,
    );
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
  const fields = [ids.length > 1 && `turns=${ids.join(".")}&first=${first}&count=${pages.length}`];
  if (location.pathname.endsWith("/agent-report-index.html")) fields.push("spare");
  fields.push(queryOf({ step, q: step && word, filters: listFilters(filter) }));
  const fragment = fields.filter(Boolean).join("&");
  return `${row.id}/index.html${fragment && `#${fragment}`}`;
}

/** @param {string} name @param {string | undefined} title @param {Child[]} children */
const cell = (name, title, ...children) => el("span", { class: `at-${name}`, title }, children);

/**
 * The first pills, and a count of the rest.
 * @param {HTMLElement[]} pills
 */
function fewPills(pills) {
  const rest = pills.slice(MAX_PILLS);
  const title = rest.map((pill) => pill.title || pill.textContent).join("\n");
  return [
    pills.slice(0, MAX_PILLS),
    rest.length > 0 && el("span", { class: "pill neutral", title }, `+${rest.length}`),
  ];
}

/**
 * What stands beneath the outcome: the error, the limit that was hit, or where the run stopped.
 * @param {Row} row @param {Settings} settings
 */
function reasonFor({ outcome, focus, error, signals }, settings) {
  if (outcome !== "failed" && focus) return `${hasEnded(outcome) ? "in" : "last seen in"} ${focus.name}`;
  return (
    error ??
    limitsHit(signals)
      .map((name) => settings.signals[name][0])
      .join(", ")
  );
}

/** @param {Row} row @param {Settings} settings */
function figureCells(row, settings, ticking = false) {
  const { chatCalls = 0, toolCalls = 0 } = row;
  const counts = Object.entries(row.signals ?? {});
  const labels = counts.map(([name, count]) => signalLabel(settings, name, count));
  if (row.lostSpans) labels.push(`${plural(row.lostSpans, "span")} lost`);
  /** @param {string} name @param {Child} sum */
  const total = (name, sum) => (sum ? cell(name, "", sum) : cell(name, "unknown", el("span", "muted", "–")));
  const pills = labels.map((label, at) =>
    el("span", `pill ${counts[at]?.[0] === "errors" ? "error" : "warn"}`, label),
  );
  return [
    cell("signals", labels.join(", "), fewPills(pills)),
    cell("duration", "", ticking ? clock(row.startedAt) : elapsed(row.durationMs, row.outcome)),
    cell(
      "calls",
      `${plural(chatCalls, "model call")}, ${plural(toolCalls, "tool call")}`,
      whole(chatCalls + toolCalls),
    ),
    total("tokens", markedSum(row, "tokens", compact)),
    total("cost", markedSum(row, "costUsd", dollars)),
  ];
}

/**
 * @param {Row} row @param {Settings} settings @param {Row[]} turns @param {Filter} filter
 * @param {ContentMatch & { word?: string }} match the line in which the search found `word`, if any
 */
export function runRow(row, settings, turns, filter, match) {
  const { outcome, firstMessage = "" } = row;
  const meta = Object.entries(row.meta ?? {})
    .map(([name, value]) => `${name}=${oneLine(asText(value), 60)}`)
    .join("  ");
  const pattern = searchPattern(match.word ?? "");
  const said = match.line ? marked(excerpt(match.line, pattern), pattern) : oneLine(firstMessage, 200);
  const reason = reasonFor(row, settings);
  const about = dotted(
    row.replayOf && "replay",
    turns.length > 1 && `turn ${turns.indexOf(row) + 1}`,
    row.format === "json" && "JSON only",
  );
  return el(
    "a",
    {
      class: classes("run", `is-${outcome}`, filter.group && row.sessionId && "turn"),
      href: runAddress(row, turns, filter, match),
    },
    cell("time", new Date(row.startedAt).toString(), moment(row.startedAt)),
    cell(
      "name",
      dotted(row.name, row.service, row.sessionId),
      el("b", "clip", oneLine(row.name)),
      about && el("span", "clip aside", about),
    ),
    cell(
      "message",
      dotted(match.line, firstMessage, meta),
      said && el("span", "clip said", said),
      meta && el("span", "clip aside meta", meta),
    ),
    cell(
      "outcome",
      reason,
      el("span", "line", outcomePill(outcome, row.signals), fewPills(scorePills(settings, row.scores))),
      reason && el("span", "clip aside why", oneLine(reason)),
    ),
    figureCells(row, settings, settings.live && outcome === "running"),
  );
}

/**
 * @param {Group} group @param {Settings} settings
 * @param {{ href: string } | { "aria-expanded": boolean, onclick: () => void }} action
 */
export function sessionRow(group, settings, action) {
  const listed = group.runs.length < group.turns ? `, ${whole(group.runs.length)} listed` : "";
  return el(
    "href" in action ? "a" : "button",
    { class: "run session", ...action },
    cell("time", "Its latest run", icon("right"), moment(group.startedAt, false)),
    cell(
      "name",
      group.name,
      el("b", "clip", group.name),
      el("span", "clip aside", `${plural(group.turns, "run")}${listed}`),
    ),
    cell("message", "", el("span", "clip said", oneLine(group.runs[0].firstMessage ?? "", 200))),
    cell(
      "outcome",
      "Of its latest run, unless any hit a limit",
      el("span", "line", outcomePill(group.outcome, group.signals)),
    ),
    figureCells(group, settings),
  );
}
