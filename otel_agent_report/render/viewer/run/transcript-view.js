// The transcript, rendered a range of entries at a time.
/** @import { Child, Place, Run, Step, View } from "../types.js" */
/** @import { Entry } from "./transcript.js" */
import { el, patchChildren } from "../shared/dom.js";
import { compact, dollars, dotted, plural, whole } from "../shared/format.js";
import { returnTo } from "../shared/place.js";
import { sumText } from "../shared/sums.js";
import { app, changeState } from "./app.js";
import { promptChanges } from "./chat-detail.js";
import { errorNotice } from "./detail.js";
import { kindIcon, stepBadges, stepLink, stepTime, stepTitle } from "./labels.js";
import { historyView, messageView, partView } from "./message-view.js";
import { exchangeOf, payloadOf, resultOf, textOf, valuePreview } from "./messages.js";
import { documentList, documentsOf } from "./retrieval.js";
import { isModelCall, totalsOf } from "./steps.js";
import { entryKey, spokenIn, transcriptEntries } from "./transcript.js";
import { copyButton, foldable, holdsMatch, valueView } from "./values.js";

const ENTRIES_AT_ONCE = 250;
const MAX_OPEN_MESSAGES = 4;

/** @param {Entry} entry */
const isPrologue = ({ step, phase }) => phase === "start" && isModelCall(step);

/** @returns {View} */
export function transcriptView() {
  const stack = el("div.stack");
  const element = el("div.scroller.transcript", { tabindex: 0 }, stack);
  /** @type {Entry[]} */
  let entries = [];
  /** @type {Run | undefined} */
  let renderedRun;
  let renderedFrom = "";

  /** The range is held by its first and last entries, since others may arrive before and between them. */
  function shownRange() {
    const [first, last] = (app.state.entryRange ?? []).map((key) =>
      entries.findIndex((entry) => entryKey(entry) === key),
    );
    const start = Math.max(first ?? 0, 0);
    return [start, Math.max((last ?? 0) + 1, start + ENTRIES_AT_ONCE)];
  }

  /** @param {number} first @param {number} end */
  const rangeOf = (first, end) => [entries[first], entries[Math.min(end, entries.length) - 1]].map(entryKey);

  /** @param {string} label @param {number} earlier @param {number} later */
  function moreButton(label, earlier, later) {
    function onclick() {
      const [first, end] = shownRange();
      changeState({ entryRange: rangeOf(Math.max(first - earlier, 0), end + later) });
    }
    return el("button.toggle", { "data-key": earlier ? "earlier" : "later", onclick }, label);
  }

  /** @param {boolean} reveal @param {Place} [place] */
  function render(reveal, place) {
    const { run, state, selected } = app;
    if (run !== renderedRun) entries = transcriptEntries(run.steps);
    const own = entries.findIndex((entry) => entry.step === selected && !isPrologue(entry));
    const position =
      own >= 0 ? own : entries.findIndex((entry) => entry.step.index > selected.index && !isPrologue(entry));
    let [first, end] = shownRange();
    const isRevealed = reveal && position >= 0 && selected.parent;
    if (isRevealed && (position < first || position >= end)) {
      first = Math.max(position - 20, 0);
      end = first + ENTRIES_AT_ONCE;
    }
    if (entries.length) state.entryRange = rangeOf(first, end);
    for (const entry of stack.querySelectorAll(".current")) entry.classList.remove("current");
    const source = [first, end, state.query, document.readyState === "loading"].join();
    if (run !== renderedRun || source !== renderedFrom) {
      const shown = entries.slice(first, end).map(entryView);
      if (first > 0) shown.unshift(moreButton(`Show earlier (${whole(first)} before)`, ENTRIES_AT_ONCE, 0));
      if (end < entries.length)
        shown.push(moreButton(`Show more (${whole(entries.length - end)} left)`, 0, ENTRIES_AT_ONCE));
      if (!entries.length) shown.push(el("p.empty", "This run has no model or tool call."));
      if (!place) stack.style.minHeight = "";
      patchChildren(stack, shown, !!place);
    }
    [renderedRun, renderedFrom] = [run, source];
    returnTo(element, place, stack);
    const target =
      position >= 0 && stack.querySelector(`[data-key="${CSS.escape(entryKey(entries[position]))}"]`);
    if (target && own >= 0) target.classList.add("current");
    if (target && isRevealed) target.querySelector(".speaker")?.scrollIntoView({ block: "nearest" });
  }
  return { element, render };
}

/** @param {Entry} entry @returns {HTMLElement} */
function entryView(entry) {
  const { step, depth, phase } = entry;
  app.run.load(step);
  const style = { marginLeft: `${Math.min(depth, 5) * 18}px` };
  const body = isModelCall(step) ? chatEntry(step, phase) : toolEntry(step, phase);
  return el(depth ? "article.entry.nested" : "article.entry", { "data-key": entryKey(entry), style }, body);
}

/** @param {Step} step @param {Child} name @param {Child} [copy] */
function speakerLine(step, name, copy) {
  const tokens = sumText(totalsOf(step), "tokens", compact);
  const figures = dotted(tokens && `${tokens} tokens`, sumText(totalsOf(step), "costUsd", dollars));
  const measures = el("span.muted.small.number", stepTime(step), figures && ` · ${figures}`);
  const speaker = [kindIcon(step), el("span.clip", stepLink(step.id, name)), stepBadges(step)];
  return el("div.line.speaker", speaker, el("span.grow"), copy, measures);
}

/** @param {Step} chat @param {Entry["phase"]} phase @returns {Child} */
function chatEntry(chat, phase) {
  const key = `${chat.id}/transcript`;
  const { heard, hasHistory, said } = spokenIn(app.run, chat);
  const agent = chat.data.evaluation ?? (chat.caller?.kind === "agent" ? chat.caller.name : undefined);
  // Some frameworks hand a whole conversation to the next agent as many user messages.
  const firstOpen = heard.length > MAX_OPEN_MESSAGES ? heard.length - 1 : 0;
  const messages = heard.map((message, at) =>
    messageView(`${key}/${at}`, message, message.role !== "system" && at >= firstOpen, agent),
  );
  const leading = Number(heard[0]?.role === "system");
  const prompt = phase !== "end" && [
    promptChanges(chat),
    messages.slice(0, leading),
    hasHistory && historyView(`${key}/history`, chat),
    messages.slice(leading),
  ];
  if (phase === "start") return prompt;
  const words = textOf(said);
  const name = [agent && [el("b", agent), " "], el("span.muted", stepTitle(chat))];
  const copy = words && copyButton(() => words, "Copy reply");
  const parts = said
    .flatMap((message) => message.parts)
    .map((part, at) => partView(`${key}/said/${at}`, part));
  return [prompt, speakerLine(chat, name, copy), el("div.said", parts, errorNotice(chat, false))];
}

/** @param {Step} step @param {Entry["phase"]} phase @returns {Child} */
function toolEntry(step, phase) {
  /** @param {string} label @param {unknown} value @param {string} [warning] */
  const exchange = (label, value, warning) => {
    if (value === undefined) return;
    const key = `${step.id}/transcript/${label}`;
    const summary = [
      el("span", { class: warning ? "label toned warn" : "label", title: warning }, label),
      el("code.clip.peek", valuePreview(value)),
      copyButton(() => value),
    ];
    return foldable(key, summary, () => valueView(key, value, "text code"), holdsMatch(value));
  };
  const { input, argumentsDiffer, resultDiffers } = step.data;
  const { call, answer } = exchangeOf(app.run, step);
  const isTool = step.kind === "tool";
  const ending = phase !== "start" && [
    isTool && exchange("Result", payloadOf(answer) ?? resultOf(step)),
    resultDiffers &&
      exchange("Tool gave", resultOf(step), "The application changed this before the model got it"),
    step.kind === "retrieval" && [exchange("Query", input), foundIn(step)],
    errorNotice(step, false),
  ];
  return el(
    "div.card.used",
    speakerLine(step, [el("b", step.name), phase === "end" && isTool && el("span.muted", " returns")]),
    isTool &&
      phase !== "end" && [
        exchange("Arguments", payloadOf(call) ?? input),
        argumentsDiffer && exchange("Ran with", input, "The application changed the model's arguments"),
      ],
    ending,
  );
}

/** @param {Step} retrieval */
function foundIn(retrieval) {
  const [documents, key] = [documentsOf(retrieval), `${retrieval.id}/transcript/documents`];
  if (!documents) return;
  const summary = [el("span.label", "Found"), plural(documents.length, "document")];
  return foldable(key, summary, () => documentList(key, documents), holdsMatch(...documents));
}
