// The detail of a model call: its prompt, its reply and the arithmetic of its cost.
/** @import { Child, Facts, Message, Run, Step } from "../types.js" */
import { el } from "../shared/dom.js";
import { dollars, plural, whole } from "../shared/format.js";
import { app } from "./app.js";
import { stepLink } from "./labels.js";
import { historyView, isFoundMessage, messageView } from "./message-view.js";
import { promptOf, replyOf, textOf } from "./messages.js";
import { requestOf, toolsOffered } from "./request.js";
import { loadedStep } from "./steps.js";
import { copyButton, foldable, foldedSection, paged, section } from "./values.js";

/** @param {Step} chat @returns {Child} */
export function chatDetail(chat) {
  const { run } = app;
  const { id, data } = chat;
  const answers = replyOf(run, chat).map((message, at) => messageView(`${id}/reply/${at}`, message, true));
  const tools = !answers.length && chat.asked?.map((tool) => el("div", stepLink(tool.id)));
  return [
    promptChanges(chat),
    data.promptDelta && newsSection(chat),
    historyView(`${id}/history`, chat),
    section("Reply", answers),
    section("Tools called", tools),
    costSection(data),
    foldedSection(id, "Parameters", data.parameters),
    foldedSection(id, "Tools offered", toolsByName(run, chat)),
  ];
}

/** The new messages of the prompt, and the button that copies the request. @param {Step} chat */
function newsSection(chat) {
  const [key, fresh] = [`${chat.id}/new`, promptOf(app.run, chat, chat.data.newMessages ?? [])];
  /** @param {Message} message @param {number} at */
  const view = (message, at) => messageView(`${key}/${at}`, message, message.role !== "system");
  const request = requestOf(app.run, chat);
  const lacking = request.lacks.length > 0 && ` The copy lacks ${request.lacks.join("; ")}.`;
  const body = [
    el("p.muted.small", "The request is rebuilt, and may lack item ids, citations and extra_body.", lacking),
    paged(key, fresh, view, { isFound: isFoundMessage }),
    !fresh.length && el("p.muted", "Nothing: every message was sent before."),
  ];
  const copy = copyButton(() => request.body, `Copy the request to ${request.api}`, "Request");
  return section("New in this prompt", body, [el("span.grow"), copy]);
}

/** @param {Run} run @param {Step} step */
export const toolsByName = (run, step) =>
  Object.fromEntries(toolsOffered(run, step).map(({ name, ...rest }) => [name, rest]));

/** @param {Step} chat @returns {Child} */
export function promptChanges(chat) {
  const { systemChanged, trimmedMessages } = chat.data;
  const previous = loadedStep(app.run, chat.data.continues);
  if (!previous) return;
  const since = () => [" since ", stepLink(previous.id), "."];
  const changes = () =>
    foldable(`${chat.id}/system`, "Lines that differ", () => systemDifference(previous, chat));
  return [
    systemChanged && el("div.notice.warn", "The system prompt changed", since(), changes()),
    trimmedMessages &&
      el("div.notice.warn", `The history was trimmed by ${plural(trimmedMessages, "message")}`, since()),
  ];
}

/** @param {Step[]} chats the earlier and the later */
function systemDifference(...chats) {
  const [before, after] = chats.map((chat) => {
    const system = promptOf(app.run, chat).filter(({ role }) => role === "system");
    return new Set(textOf(system).split("\n").filter(Boolean));
  });
  return [
    [...before].map((line) => !after.has(line) && el("pre.toned.error", `− ${line}`)),
    [...after].map((line) => !before.has(line) && el("pre.toned.ok", `+ ${line}`)),
  ];
}

/**
 * The count and the price per million of each kind of token in a model call or an embedding.
 * @param {Facts} data @returns {[string, number | undefined, number | undefined][]}
 */
function tokenLines(data) {
  const { price, promptTokens, cachedTokens = 0, cacheWriteTokens = 0, reasoningTokens } = data;
  const forAnHour = price?.cacheWrite1h === undefined ? 0 : (data.cacheWrite1hTokens ?? 0);
  if (data.embeddingTokens !== undefined) return [["Input", data.embeddingTokens, price?.input]];
  const uncached = promptTokens && Math.max(promptTokens - cachedTokens - cacheWriteTokens, 0);
  const output = reasoningTokens ? `Output, with ${whole(reasoningTokens)} of reasoning` : "Output";
  /** @type {ReturnType<typeof tokenLines>} */
  const cache = [
    ["Read from cache", cachedTokens, price?.cacheRead ?? price?.input],
    ["Written to cache", cacheWriteTokens - forAnHour, price?.cacheWrite ?? price?.input],
    ["Written to cache for an hour", forAnHour, price?.cacheWrite1h],
  ];
  return [
    [cachedTokens || cacheWriteTokens ? "Input, not cached" : "Input", uncached, price?.input],
    ...cache.filter(([, count]) => count),
    [output, data.completionTokens, price?.output],
  ];
}

/** @param {Facts} data @returns {Child} */
function costSource({ price, costUsd }) {
  if (price) return `An estimate from ${price.source ?? "your prices"} for ${price.row}`;
  if (costUsd !== undefined) return `An estimate of ${dollars(costUsd)}, as the span states it`;
  return [
    "The cost is unknown: this model has no price. To add one, run ",
    el("code", "otel-agent-report prices"),
  ];
}

/** @param {Facts} data */
export function costSection(data) {
  const { price, costUsd, tokens = data.embeddingTokens } = data;
  const only = (/** @type {string} */ note) => section("Tokens and cost", el("p.muted", note));
  if (data.costSource === "replay") return only("None: the reply was replayed from a recording.");
  if ((tokens ?? costUsd) === undefined) return !data.state && only("Unknown: this call reported no usage.");
  /** @param {string} label @param {number | undefined} count @param {string} rate @param {number | undefined} cost */
  const cells = (label, count, rate, cost) => [
    el("td", label),
    el("td.number", whole(count) || "unknown"),
    price && [el("td.number.muted", rate), el("td.number", cost !== undefined && `$${cost.toFixed(6)}`)],
  ];
  const lines = tokenLines(data).map(([label, count, rate = 0]) =>
    el("tr", cells(label, count, `× $${rate} / 1M`, count && (count * rate) / 1e6)),
  );
  const fees = [
    ["Request", 1, price?.request],
    ["Web searches", data.webSearches, price?.webSearch],
  ];
  for (const [label, count, fee] of fees)
    if (count && fee) lines.push(el("tr", cells(label, count, `× $${fee}`, count * fee)));
  const total = lines.length > 1 && el("tr.total", cells("Total", tokens, "", costUsd));
  const caveat = data.costApproximate && " · approximate, as a rate or a count that applies is missing";
  return section("Tokens and cost", [
    el("table", lines, total),
    el("p.muted.small", costSource(data), caveat),
  ]);
}
