// The detail of a model call: its prompt, its reply and the arithmetic of its cost.
/** @import { App, Child, Facts, Step } from "../types.js" */
import { el } from "../shared/dom.js";
import { dollars, dotted, plural, whole } from "../shared/format.js";
import { stepLink } from "./labels.js";
import { historyView, isFoundMessage, messageView } from "./message-view.js";
import { promptOf, replyOf, textOf } from "./messages.js";
import { anthropicRequest, openAiRequest, toolsOffered } from "./request.js";
import { loadedStep } from "./steps.js";
import { copyButton, foldable, foldedSection, paged, section } from "./values.js";

/** @param {App} app @param {Step} chat @returns {Child} */
export function chatDetail(app, chat) {
  const { run } = app;
  const { id, data } = chat;
  const [fresh, reply] = [promptOf(run, chat, data.newMessages ?? []), replyOf(run, chat)];
  const news = paged(
    `${id}/new`,
    fresh,
    (message, at) => messageView(app, `${id}/new/${at}`, message, message.role !== "system"),
    { isFound: isFoundMessage },
  );
  const requests = [
    el("span", "grow muted small number", "Whole request for"),
    copyButton(() => openAiRequest(run, chat), "Copy the request in OpenAI's form", "OpenAI"),
    copyButton(() => anthropicRequest(run, chat), "Copy the request in Anthropic's form", "Anthropic"),
  ];
  const answers = reply.map((message, at) => messageView(app, `${id}/reply/${at}`, message, true));
  const tools = toolsOffered(run, chat).map(({ name, ...rest }) => [name, rest]);
  return [
    promptChanges(app, chat),
    data.promptDelta &&
      section(
        "New in this prompt",
        fresh.length ? news : el("p", "muted", "Nothing: every message was sent before."),
        requests,
      ),
    historyView(app, `${id}/history`, chat),
    reply.length > 0 && section("Reply", answers),
    !reply.length &&
      chat.asked &&
      section(
        "Tools called",
        chat.asked.map((tool) => el("div", "", stepLink(app, tool))),
      ),
    costSection(data),
    foldedSection(id, "Parameters", data.parameters),
    foldedSection(id, "Tools offered", Object.fromEntries(tools)),
  ];
}

/** @param {App} app @param {Step} chat @returns {Child} */
export function promptChanges(app, chat) {
  const { systemChanged, trimmedMessages } = chat.data;
  const previous = loadedStep(app.run, chat.data.continues);
  if (!previous) return;
  const since = () => [" since ", stepLink(app, previous), "."];
  const changes = () =>
    foldable(`${chat.id}/system`, "Lines that differ", () => systemDifference(app, previous, chat));
  return [
    systemChanged && el("div", "notice warn", "The system prompt changed", since(), changes()),
    trimmedMessages &&
      el("div", "notice warn", `The history was trimmed by ${plural(trimmedMessages, "message")}`, since()),
  ];
}

/** @param {App} app @param {Step[]} chats the earlier and the later */
function systemDifference({ run }, ...chats) {
  const [before, after] = chats.map((chat) => {
    const system = promptOf(run, chat).filter(({ role }) => role === "system");
    return new Set(textOf(system).split("\n").filter(Boolean));
  });
  return [
    [...before].map((line) => !after.has(line) && el("pre", "toned error", `− ${line}`)),
    [...after].map((line) => !before.has(line) && el("pre", "toned ok", `+ ${line}`)),
  ];
}

/** @param {Facts} data */
function costSection(data) {
  const {
    price,
    promptTokens,
    completionTokens,
    cachedTokens = 0,
    cacheWriteTokens = 0,
    reasoningTokens,
    costUsd,
  } = data;
  if (data.costSource === "replay") {
    return section("Tokens and cost", el("p", "muted", "None: the reply was replayed from a recording."));
  }
  if (data.tokens === undefined && costUsd === undefined) {
    return (
      !data.state && section("Tokens and cost", el("p", "muted", "Unknown: this call reported no usage."))
    );
  }
  /** @param {string} label @param {number | undefined} tokens @param {number | undefined} rate */
  const line = (label, tokens, rate) =>
    el(
      "tr",
      "",
      el("td", "", label),
      el("td", "number", whole(tokens) || "unknown"),
      price && el("td", "number muted", `× $${rate} / 1M`),
      price && el("td", "number", tokens !== undefined && `$${((tokens * (rate ?? 0)) / 1e6).toFixed(6)}`),
    );
  const uncached = promptTokens && Math.max(promptTokens - cachedTokens - cacheWriteTokens, 0);
  const total = price && [el("td"), el("td", "number", `$${costUsd?.toFixed(6)}`)];
  const lines = [
    line(cachedTokens || cacheWriteTokens ? "Input, not cached" : "Input", uncached, price?.input),
    cachedTokens && line("Read from cache", cachedTokens, price?.cacheRead ?? price?.input),
    cacheWriteTokens && line("Written to cache", cacheWriteTokens, price?.cacheWrite ?? price?.input),
    line(
      reasoningTokens ? `Output, with ${whole(reasoningTokens)} of reasoning` : "Output",
      completionTokens,
      price?.output,
    ),
    el("tr", "total", el("td", "", "Total"), el("td", "number", whole(data.tokens) || "unknown"), total),
  ];
  const stated = `An estimate of ${dollars(costUsd)}, as the span states it`;
  const lack = data.tokens === undefined ? "the call has no usage" : "the prices option has no row for this model";
  const unpriced = `The cost is unknown: ${lack}`;
  const source = price
    ? `An estimate from your prices for ${price.row}`
    : costUsd === undefined
      ? unpriced
      : stated;
  const caveat = data.costApproximate && "approximate, as a rate or a count that applies is missing";
  return section("Tokens and cost", [el("table", "", lines), el("p", "muted small", dotted(source, caveat))]);
}
