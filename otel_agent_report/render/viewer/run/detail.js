// The pane that shows everything about the selected step.
/** @import { Child, Facts, Place, Step } from "../types.js" */
import { iconButton } from "../shared/controls.js";
import { classes, el, refill } from "../shared/dom.js";
import { compact, dollars, dotted, duration, moment, oneLine, plural } from "../shared/format.js";
import { asText } from "../shared/json.js";
import { returnTo } from "../shared/place.js";
import { settings } from "../shared/settings.js";
import { lacks, sumText } from "../shared/sums.js";
import { app, changeState, stepById } from "./app.js";
import { chatDetail, costSection, toolsByName } from "./chat-detail.js";
import { highlighted, kindIcon, stepBadges, stepLink, stepTime, stepTitle } from "./labels.js";
import { exchangeOf, iterationsOf, partsOf, payloadOf, replyOf, resultOf } from "./messages.js";
import { budgetSection, callTable, runOverview, scoreSection } from "./overview.js";
import { documentList, documentsOf } from "./retrieval.js";
import { attributesOf, isModelCall, loadedStep, stepsBeneath, totalsOf } from "./steps.js";
import {
  copyButton,
  foldable,
  foldedSection,
  holdsMatch,
  paged,
  section,
  textBlock,
  valueSection,
  valueView,
} from "./values.js";

const SPAN_FIELDS = /** @type {(keyof Facts)[]} */ (
  "spanName model provider responseId callId description mergedSpans".split(" ")
);
/** @type {Record<string, string>} */
const STATE_NOTES = {
  running: "This step has not ended yet.",
  interrupted: "The process went away before this step ended.",
  incomplete:
    "The span around this run has not arrived. Its sender may be hung or gone, and the figures cover only what came.",
  paused: "This step paused the run, to wait for input or approval.",
  cancelled: "This step was cancelled.",
};

export function detailPane() {
  const element = el("aside.detail", { "aria-label": "Selected step", tabindex: 0 });
  let renderedSubject = "";
  let renderedFrom = "";
  /** @param {Place} [place] */
  function render(place) {
    const step = app.selected;
    const ready = app.run.load(step);
    // Rebuild only after a change, so that a live update does not clear the reader's text selection.
    const related = [...stepsBeneath(app.run, step), ...(step.asked ?? [])];
    const open = related.filter(({ node }) => node.endedAt === undefined);
    const around = [related.length, open.length, app.state.query, ready, document.readyState === "loading"];
    const source = JSON.stringify([{ ...step.node, children: undefined }, around]);
    if (source !== renderedFrom) {
      const body = ready ? detailBody(step) : el("p.muted", "Loading…");
      refill(element, detailHead(step), el("div.stack", body));
    }
    const subject = `${step.id} ${ready} ${app.state.query}`;
    if (subject !== renderedSubject) {
      element.scrollTop = 0;
      element.querySelector(".stack mark")?.scrollIntoView({ block: "center" });
    }
    returnTo(element, place);
    [renderedSubject, renderedFrom] = [subject, source];
  }
  return { element, render };
}

/** @param {Step} step */
function detailHead(step) {
  const { data, node, caller } = step;
  const { metrics } = settings;
  /** @param {Child} text @param {string} [title] */
  const fact = (text, title) => text && el("span", { title }, text);
  /** @param {"tokens" | "costUsd"} field @param {(figure?: number) => string} write */
  const sum = (field, write, before = "", after = "") => {
    const text = sumText(totalsOf(step), field, write);
    return text && dotted(before + text + after, lacks(totalsOf(step), field));
  };
  return el(
    "header",
    el(
      "div.line",
      kindIcon(step),
      el("h2.clip", { title: step.name }, stepTitle(step)),
      stepBadges(step),
      el("span.grow"),
      copyButton(() => ({ ...node, children: undefined }), "Copy this step as JSON"),
      iconButton("close", "Close the details", () => changeState({ sheet: false })),
    ),
    el(
      "div.facts",
      fact([step.kind, caller?.parent && [" in ", stepLink(caller.id)]]),
      fact(stepTime(step), metrics.duration),
      fact(step.parent && `at +${duration(node.startedAt - app.run.start)}`, moment(node.startedAt)),
      fact(data.firstChunkMs !== undefined && `first chunk ${duration(data.firstChunkMs)}`),
      fact(data.turns && plural(data.turns, "turn")),
      fact(data.iterations !== undefined && iterationsOf(data)),
      fact(sum("tokens", compact, "", " tokens"), metrics.tokens),
      fact(sum("costUsd", dollars, "est. "), metrics.cost),
      fact(data.stopReason && `stop reason: ${data.stopReason}`),
      fact(data.askedBy && ["asked by ", stepLink(data.askedBy)]),
      fact(data.concurrent && "in parallel"),
    ),
  );
}

/** @param {Step} step @returns {Child} */
function detailBody(step) {
  const { run } = app;
  const { id, data, kind } = step;
  const isTool = kind === "tool";
  const unrecorded = isTool && data.input === undefined && data.output === undefined && !data.state;
  const withheld = run.root.data.contentOff && (unrecorded || isModelCall(step) || !step.parent);
  const notes = [
    withheld
      ? "This run was recorded with content=False."
      : unrecorded && "The instrumentation did not record this call's arguments or result.",
    data.reportedByAgent && "The agent reported these figures itself; its model calls are not in the trace.",
    ...(data.notes ?? []),
  ];
  const attributes = attributesOf(run, step);
  const started = new Date(step.node.startedAt).toISOString();
  const identity = [
    ...Object.entries({ runId: step.node.runId, id, started }),
    ...SPAN_FIELDS.map((name) => [name, data[name]]),
  ];
  const events = paged(`${id}/events`, data.events ?? [], (event, at) => eventView(step, event, at), {
    isFound: ({ name, attributes }) => holdsMatch(name, attributes),
  });
  const copyEvents = copyButton(() => data.events, "Copy events");
  return [
    errorNotice(step),
    data.state && el(`div.notice.${data.state}`, STATE_NOTES[data.state]),
    warningNotices(step),
    data.repeatOf &&
      el("div.notice.warn", "It has the same input as ", stepLink(data.repeatOf, "an earlier call"), "."),
    notes.map((note) => note && el("div.notice.neutral", highlighted(note))),
    data.exceeded && budgetSection(step),
    (step.kind === "workflow" || step.data.scoreDetails) && scoreSection(step),
    !step.parent && runOverview(),
    isModelCall(step) && chatDetail(step),
    step.failed && !isTool && enclosingCall(step),
    inputAndOutput(step),
    kind === "embedding" && costSection(data),
    valueSection(id, "Instructions", data.instructions),
    kind === "step" && foldedSection(id, "Tools offered", toolsByName(run, step)),
    callTable(step),
    !data.exceeded && budgetSection(step),
    valueSection(id, "Usage", data.usage),
    valueSection(id, "Meta", data.meta),
    section("Events", events, copyEvents),
    foldedSection(id, "Attributes", attributes, !isModelCall(step) && Object.keys(attributes).length <= 12),
    foldedSection(id, "Resource", data.resource),
    foldedSection(id, "Span", Object.fromEntries(identity.filter(([, value]) => value))),
  ];
}

/** @param {Step} step @returns {Child} */
function warningNotices({ data }) {
  return Object.entries(data.warnings ?? {}).map(([signal, sentence]) => {
    const previous = signal === "cacheBreaks" && stepById(data.cacheBreak?.previous);
    const link = previous && el("div", stepLink(previous.id, "The call before"));
    return el("div.notice.warn", highlighted(sentence), link);
  });
}

/** @param {Step} step @returns {Child} */
function inputAndOutput(step) {
  const { id, kind, data } = step;
  if (kind === "tool") return toolDetail(step);
  if (kind !== "retrieval")
    return [valueSection(id, "Input", data.input), valueSection(id, "Output", data.output)];
  const documents = documentsOf(step);
  const copy = copyButton(() => data.output, "Copy documents");
  return [
    valueSection(id, "Query", data.input),
    documents && section("Documents", documentList(`${id}/documents`, documents), copy),
  ];
}

/** @param {Step} tool @returns {Child} */
function toolDetail(tool) {
  const { input, output, argumentsDiffer, resultDiffers } = tool.data;
  const { call, answer } = exchangeOf(app.run, tool);
  /** @param {string} title @param {unknown} value */
  const part = (title, value) => valueSection(tool.id, title, value, "text code");
  // Prefer the message's copy of an equal value, since only it keeps the exact text.
  return [
    part("Arguments", call && asText(call.arguments) === asText(input) ? payloadOf(call) : input),
    argumentsDiffer && part("The model asked for", payloadOf(call)),
    part("Result", answer && asText(answer.response) === asText(output) ? payloadOf(answer) : resultOf(tool)),
    (resultDiffers || output === undefined) && part("The model was told", payloadOf(answer)),
  ];
}

/**
 * The tool call that a failure happened in, which is where its cause is usually found.
 * @param {Step} step
 */
function enclosingCall(step) {
  let tool = step.caller;
  while (tool && tool.kind !== "tool") tool = tool.caller;
  if (!tool || !app.run.load(tool)) return;
  const { input, askedBy } = tool.data;
  return section(
    `Arguments of ${tool.name}`,
    input !== undefined && el("div.card", valueView(`${step.id}/call`, input, "text code")),
    el("span.muted.small.clip", "in ", stepLink(tool.id), askedBy && [", asked by ", stepLink(askedBy)]),
  );
}

/** @param {Step} step */
export function errorNotice(step, withStack = true) {
  const { error } = step.node;
  if (error === undefined) return;
  const { errorType = "", stackTrace, errorFrom } = step.data;
  const type = errorType.split(".").at(-1);
  const title = step.attempt ? "This attempt failed and was retried" : type || "Error";
  const message = !step.attempt && error.startsWith(`${type}: `) ? error.slice(`${type}: `.length) : error;
  const key = `${step.id}/stack`;
  const copy = copyButton(() => [error, stackTrace].filter(Boolean).join("\n\n"), "Copy error");
  return el(
    `div.notice.failure.${step.attempt ? "warn" : "error"}`,
    el("div.line", el("b.toned.grow", { title: errorType }, highlighted(title)), copy),
    message !== title && textBlock(`${step.id}/error`, message),
    errorFrom && el("p.muted", "Passed on from ", stepLink(errorFrom), "."),
    unrunRequest(step),
    withStack && stackTrace && foldable(key, "Stack trace", () => traceView(stackTrace), true),
  );
}

/**
 * A loop often raises on a tool that the model made up.
 * @param {Step} failed
 */
function unrunRequest(failed) {
  const chat = loadedStep(app.run, failed.data.errorAfter);
  if (!chat) return;
  const calls = partsOf(replyOf(app.run, chat), "tool_call").filter((call) => !call.tool);
  const names = [...new Set(calls.map(({ name }) => name))].join(", ") || "a tool";
  return el("p.muted", "Just before, ", stepLink(chat.id), ` asked for ${oneLine(names)}, which never ran.`);
}

/**
 * Python puts the innermost frame last, so its traces open at the end.
 * @param {string} trace
 */
const traceView = (trace) =>
  el(
    "div.trace",
    { class: classes(trace.startsWith("Traceback") && "from-end") },
    el("pre", highlighted(trace)),
  );

/**
 * @param {Step} step @param {{ name: string, at: number, attributes?: object }} event
 * @param {number} position
 */
function eventView(step, { name, at, attributes = {} }, position) {
  const when = el("span.muted", `+${duration(Math.max(at - step.node.startedAt, 0))}`);
  const values = Object.keys(attributes).length > 0 && valueView(`${step.id}/event/${position}`, attributes);
  return el("div.card", el("div.line", el("b.clip", highlighted(name)), when), values);
}
