// The transcript, rendered a range of entries at a time.
/** @import { App, Child, Place, Run, Step, View } from "../types.js" */
/** @import { Entry } from "./transcript.js" */
import { el, patchChildren } from "../shared/dom.js";
import { compact, dollars, dotted, plural, whole } from "../shared/format.js";
import { returnTo } from "../shared/place.js";
import { sumText } from "../shared/sums.js";
import { promptChanges } from "./chat-detail.js";
import { errorNotice } from "./detail.js";
import { kindIcon, stepBadges, stepLink, stepTime, stepTitle } from "./labels.js";
import { historyView, messageView, partView } from "./message-view.js";
import { exchangeOf, payloadOf, resultOf, textOf, valuePreview } from "./messages.js";
import { documentList, documentsOf } from "./retrieval.js";
import { isModelCall } from "./steps.js";
import { entryKey, spokenIn, transcriptEntries } from "./transcript.js";
import { copyButton, foldable, holdsMatch, valueView } from "./values.js";

const ENTRIES_AT_ONCE = 250;
const MAX_OPEN_MESSAGES = 4;

/** @param {Step} step @param {Entry["phase"]} phase */
const isPrologue = (step, phase) => phase === "start" && isModelCall(step);

/** @param {App} app @returns {View} */
export function transcriptView(app) {
  const stack = el("div", "stack");
  const element = el("div", { class: "scroller transcript", tabindex: 0 }, stack);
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
      app.change({ entryRange: rangeOf(Math.max(first - earlier, 0), end + later) });
    }
    return el("button", { class: "toggle", "data-key": earlier ? "earlier" : "later", onclick }, label);
  }

  /** @param {boolean} reveal @param {Place} [place] */
  function render(reveal, place) {
    const { run, state, selected } = app;
    if (run !== renderedRun) entries = transcriptEntries(run.steps);
    const own = entries.findIndex(({ step, phase }) => step === selected && !isPrologue(step, phase));
    const position =
      own >= 0
        ? own
        : entries.findIndex(({ step, phase }) => step.index > selected.index && !isPrologue(step, phase));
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
      const shown = entries.slice(first, end).map((entry) => entryView(app, entry));
      if (first > 0) shown.unshift(moreButton(`Show earlier (${whole(first)} before)`, ENTRIES_AT_ONCE, 0));
      if (end < entries.length)
        shown.push(moreButton(`Show more (${whole(entries.length - end)} left)`, 0, ENTRIES_AT_ONCE));
      if (!entries.length) shown.push(el("p", "empty", "This run has no model or tool call."));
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

/** @param {App} app @param {Entry} entry @returns {HTMLElement} */
function entryView(app, entry) {
  const { step, depth, phase } = entry;
  app.run.load(step);
  const attributes = {
    class: depth ? "entry nested" : "entry",
    "data-key": entryKey(entry),
    style: { marginLeft: `${Math.min(depth, 5) * 18}px` },
  };
  return el(
    "article",
    attributes,
    isModelCall(step) ? chatEntry(app, step, phase) : toolEntry(app, step, phase),
  );
}

/** @param {App} app @param {Step} step @param {Child} name @param {Child} [copy] */
function speakerLine(app, step, name, copy) {
  const tokens = sumText(step.totals, "tokens", compact);
  const figures = dotted(tokens && `${tokens} tokens`, sumText(step.totals, "costUsd", dollars));
  const measures = el("span", "muted small number", stepTime(step), figures && ` · ${figures}`);
  return el(
    "div",
    "line speaker",
    kindIcon(step),
    el("span", "clip", stepLink(app, step, name)),
    stepBadges(step),
    el("span", "grow"),
    copy,
    measures,
  );
}

/** @param {App} app @param {Step} chat @param {Entry["phase"]} phase @returns {Child} */
function chatEntry(app, chat, phase) {
  const key = `${chat.id}/transcript`;
  const { heard, hasHistory, said } = spokenIn(app.run, chat);
  const agent = chat.data.evaluation ?? (chat.caller?.kind === "agent" ? chat.caller.name : undefined);
  // Some frameworks hand a whole conversation to the next agent as many user messages.
  const firstOpen = heard.length > MAX_OPEN_MESSAGES ? heard.length - 1 : 0;
  const messages = heard.map((message, at) =>
    messageView(app, `${key}/${at}`, message, message.role !== "system" && at >= firstOpen, agent),
  );
  const leading = Number(heard[0]?.role === "system");
  const prompt = phase !== "end" && [
    promptChanges(app, chat),
    messages.slice(0, leading),
    hasHistory && historyView(app, `${key}/history`, chat),
    messages.slice(leading),
  ];
  if (phase === "start") return prompt;
  const words = textOf(said);
  const parts = said.flatMap((message) => message.parts);
  return [
    prompt,
    speakerLine(
      app,
      chat,
      [agent && [el("b", "", agent), " "], el("span", "muted", stepTitle(chat))],
      words && copyButton(() => words, "Copy reply"),
    ),
    el(
      "div",
      "said",
      parts.map((part, at) => partView(app, `${key}/said/${at}`, part)),
      errorNotice(app, chat, false),
    ),
  ];
}

/** @param {App} app @param {Step} step @param {Entry["phase"]} phase @returns {Child} */
function toolEntry(app, step, phase) {
  /** @param {string} label @param {unknown} value @param {string} [warning] */
  const exchange = (label, value, warning) => {
    const key = `${step.id}/transcript/${label}`;
    const summary = [
      el("span", { class: warning ? "label toned warn" : "label", title: warning }, label),
      el("code", "clip peek", valuePreview(value)),
      copyButton(() => value),
    ];
    return (
      value !== undefined &&
      foldable(key, summary, () => valueView(key, value, "text code"), holdsMatch(value))
    );
  };
  const { input, argumentsDiffer, resultDiffers } = step.data;
  const { call, answer } = exchangeOf(app.run, step);
  const isTool = step.kind === "tool";
  const ending = phase !== "start" && [
    isTool && exchange("Result", payloadOf(answer) ?? resultOf(step)),
    resultDiffers &&
      exchange("Tool gave", resultOf(step), "The application changed this before the model got it"),
    step.kind === "retrieval" && [exchange("Query", input), foundIn(step)],
    errorNotice(app, step, false),
  ];
  return el(
    "div",
    "card used",
    speakerLine(app, step, [
      el("b", "", step.name),
      phase === "end" && isTool && el("span", "muted", " returns"),
    ]),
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
  const summary = [el("span", "label", "Found"), plural(documents.length, "document")];
  return foldable(key, summary, () => documentList(key, documents), holdsMatch(...documents));
}
