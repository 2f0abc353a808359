// The pane that shows everything about the selected step.
/** @import { App, Child, Place, Step } from "../types.js" */
import { iconButton } from "../shared/controls.js";
import { el, marked, refill } from "../shared/dom.js";
import { compact, dollars, dotted, duration, moment, oneLine, plural } from "../shared/format.js";
import { lacks, sumText } from "../shared/sums.js";
import { asText } from "../shared/json.js";
import { returnTo } from "../shared/place.js";
import { chatDetail, costSection, toolsByName } from "./chat-detail.js";
import { kindIcon, stepBadges, stepLink, stepTime, stepTitle } from "./labels.js";
import { exchangeOf, payloadOf, replyOf, resultOf } from "./messages.js";
import { budgetSection, callTable, runOverview, scoreSection } from "./overview.js";
import { documentList, documentsOf } from "./retrieval.js";
import { attributesOf, isModelCall, loadedStep, stepsBeneath } from "./steps.js";
import {
  copyButton,
  foldable,
  foldedSection,
  holdsMatch,
  paged,
  reading,
  section,
  textBlock,
  valueSection,
  valueView,
} from "./values.js";

/** @type {Record<string, string>} */
const STATE_NOTES = {
  running: "This step has not ended yet.",
  interrupted: "The process went away before this step ended.",
  incomplete:
    "The span around this run has not arrived. Its sender may be hung or gone, and the figures cover only what came.",
  paused: "This step paused the run, to wait for input or approval.",
  cancelled: "This step was cancelled.",
};

/** @param {App} app */
export function detailPane(app) {
  const element = el("aside", { class: "detail", "aria-label": "Selected step", tabindex: 0 });
  let renderedSubject = "";
  let renderedFrom = "";
  /** @param {Place} [place] */
  function render(place) {
    const step = app.selected;
    const ready = app.run.load(step);
    // Left alone while nothing in it changes, so that a live run does not take the reader's text selection.
    const related = [...stepsBeneath(app.run, step), ...(step.asked ?? [])];
    const open = related.filter(({ node }) => node.endedAt === undefined);
    const around = [related.length, open.length, app.state.query, ready, document.readyState === "loading"];
    const source = JSON.stringify([{ ...step.node, children: undefined }, around]);
    if (source !== renderedFrom) {
      const body = ready ? detailBody(app, step) : el("p", "muted", "Loading…");
      refill(element, detailHead(app, step), el("div", "stack", body));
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

/** @param {App} app @param {Step} step */
function detailHead(app, step) {
  const { data, node, caller, totals } = step;
  const { metrics } = app.settings;
  /** @param {Child} text @param {string} [title] */
  const fact = (text, title) => text && el("span", { title }, text);
  return el(
    "header",
    "",
    el(
      "div",
      "line",
      kindIcon(step),
      el("h2", { class: "clip", title: step.name }, stepTitle(step)),
      stepBadges(step),
      el("span", "grow"),
      copyButton(() => ({ ...node, children: undefined }), "Copy this step as JSON"),
      iconButton("close", "Close the details", () => app.change({ sheet: false })),
    ),
    el(
      "div",
      "facts",
      fact([step.kind, caller?.parent && [" in ", stepLink(app, caller)]]),
      fact(stepTime(step), metrics.duration),
      fact(step.parent && `at +${duration(node.startedAt - app.run.start)}`, moment(node.startedAt)),
      fact(data.firstChunkMs !== undefined && `first chunk ${duration(data.firstChunkMs)}`),
      fact(data.turns && plural(data.turns, "turn")),
      fact(
        data.iterations !== undefined &&
          plural(data.iterations, "iteration") + (data.maxIterations ? ` of ${data.maxIterations}` : ""),
      ),
      fact(
        totals.tokens !== undefined &&
          dotted(`${sumText(totals, "tokens", compact)} tokens`, lacks(totals, "tokens")),
        metrics.tokens,
      ),
      fact(
        totals.costUsd !== undefined &&
          dotted(`est. ${sumText(totals, "costUsd", dollars)}`, lacks(totals, "costUsd")),
        metrics.cost,
      ),
      fact(data.stopReason && `stop reason: ${data.stopReason}`),
      fact(data.askedBy && ["asked by ", stepLink(app, app.run.byId.get(data.askedBy))]),
      fact(data.concurrent && "in parallel"),
    ),
  );
}

/** @param {App} app @param {Step} step @returns {Child} */
function detailBody(app, step) {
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
  const { model, provider, responseId, callId, description, spanName, mergedSpans } = data;
  const started = new Date(step.node.startedAt).toISOString();
  const identity = {
    runId: step.node.runId,
    id,
    started,
    spanName,
    model,
    provider,
    responseId,
    callId,
    description,
    mergedSpans,
  };
  return [
    errorNotice(app, step),
    data.state && el("div", `notice ${data.state}`, STATE_NOTES[data.state]),
    warningNotices(app, step),
    data.repeatOf &&
      el(
        "div",
        "notice warn",
        "It has the same input as ",
        stepLink(app, run.byId.get(data.repeatOf), "an earlier call"),
        ".",
      ),
    notes.map((note) => note && el("div", "notice neutral", marked(note, reading.pattern))),
    data.exceeded && budgetSection(step),
    step.kind === "workflow" && scoreSection(app, step),
    !step.parent && runOverview(app),
    isModelCall(step) && chatDetail(app, step),
    step.failed && !isTool && enclosingCall(app, step),
    inputAndOutput(app, step),
    kind === "embedding" && costSection(data),
    valueSection(id, "Instructions", data.instructions),
    kind === "step" && foldedSection(id, "Tools offered", toolsByName(run, step)),
    callTable(app, step),
    !data.exceeded && budgetSection(step),
    valueSection(id, "Usage", data.usage),
    valueSection(id, "Meta", data.meta),
    data.events &&
      section(
        "Events",
        paged(`${id}/events`, data.events, (event, at) => eventView(step, event, at), {
          isFound: ({ name, attributes }) => holdsMatch(name, attributes),
        }),
        copyButton(() => data.events, "Copy events"),
      ),
    foldedSection(id, "Attributes", attributes, !isModelCall(step) && Object.keys(attributes).length <= 12),
    foldedSection(id, "Resource", data.resource),
    foldedSection(id, "Span", Object.fromEntries(Object.entries(identity).filter(([, value]) => value))),
  ];
}

/** @param {App} app @param {Step} step @returns {Child} */
function warningNotices(app, { data }) {
  return Object.entries(data.warnings ?? {}).map(([signal, sentence]) => {
    const previous = signal === "cacheBreaks" && app.run.byId.get(data.cacheBreak?.previous ?? "");
    const link = previous && el("div", "", stepLink(app, previous, "The call before"));
    return el("div", "notice warn", marked(sentence, reading.pattern), link);
  });
}

/** @param {App} app @param {Step} step @returns {Child} */
function inputAndOutput(app, step) {
  const { id, kind, data } = step;
  if (kind === "tool") return toolDetail(app, step);
  if (kind !== "retrieval")
    return [valueSection(id, "Input", data.input), valueSection(id, "Output", data.output)];
  const documents = documentsOf(step);
  const copy = copyButton(() => data.output, "Copy documents");
  return [
    valueSection(id, "Query", data.input),
    documents && section("Documents", documentList(`${id}/documents`, documents), copy),
  ];
}

/** @param {App} app @param {Step} tool @returns {Child} */
function toolDetail({ run }, tool) {
  const { input, output, argumentsDiffer, resultDiffers } = tool.data;
  const { call, answer } = exchangeOf(run, tool);
  /** @param {string} title @param {unknown} value */
  const part = (title, value) => valueSection(tool.id, title, value, "text code");
  // Only a message holds the exact text, so that is shown where it spells the same value.
  return [
    part("Arguments", call && asText(call.arguments) === asText(input) ? payloadOf(call) : input),
    argumentsDiffer && part("The model asked for", payloadOf(call)),
    part("Result", answer && asText(answer.response) === asText(output) ? payloadOf(answer) : resultOf(tool)),
    (resultDiffers || output === undefined) && part("The model was told", payloadOf(answer)),
  ];
}

/**
 * The tool call that a failure happened in, which is where its cause is usually found.
 * @param {App} app @param {Step} step
 */
function enclosingCall(app, step) {
  let tool = step.caller;
  while (tool && tool.kind !== "tool") tool = tool.caller;
  if (!tool || !app.run.load(tool)) return;
  const { input, askedBy = "" } = tool.data;
  const asker = app.run.byId.get(askedBy);
  return section(
    `Arguments of ${tool.name}`,
    input !== undefined && el("div", "card", valueView(`${step.id}/call`, input, "text code")),
    el(
      "span",
      "muted small clip",
      "in ",
      stepLink(app, tool),
      asker && [", asked by ", stepLink(app, asker)],
    ),
  );
}

/** @param {App} app @param {Step} step */
export function errorNotice(app, step, withStack = true) {
  const { error } = step.node;
  if (error === undefined) return;
  const { errorType = "", stackTrace, errorFrom } = step.data;
  const type = errorType.split(".").at(-1);
  const title = step.attempt ? "This attempt failed and was retried" : type || "Error";
  const message = !step.attempt && error.startsWith(`${type}: `) ? error.slice(`${type}: `.length) : error;
  const key = `${step.id}/stack`;
  const copy = copyButton(() => [error, stackTrace].filter(Boolean).join("\n\n"), "Copy error");
  return el(
    "div",
    `notice failure ${step.attempt ? "warn" : "error"}`,
    el(
      "div",
      "line",
      el("b", { class: "toned grow", title: errorType }, marked(title, reading.pattern)),
      copy,
    ),
    message !== title && textBlock(`${step.id}/error`, message),
    errorFrom && el("p", "muted", "Passed on from ", stepLink(app, app.run.byId.get(errorFrom)), "."),
    unrunRequest(app, step),
    withStack && stackTrace && foldable(key, "Stack trace", () => traceView(stackTrace), true),
  );
}

/**
 * A loop often raises on a tool that the model made up.
 * @param {App} app @param {Step} failed
 */
function unrunRequest(app, failed) {
  const chat = loadedStep(app.run, failed.data.errorAfter);
  if (!chat) return;
  const calls = replyOf(app.run, chat).flatMap(({ parts }) =>
    parts.filter((part) => part.type === "tool_call" && !part.tool),
  );
  const names = [...new Set(calls.map(({ name }) => name))].join(", ") || "a tool";
  return el(
    "p",
    "muted",
    "Just before, ",
    stepLink(app, chat),
    ` asked for ${oneLine(names)}, which never ran.`,
  );
}

/**
 * Python puts the innermost frame last, so its traces open at the end.
 * @param {string} trace
 */
const traceView = (trace) =>
  el(
    "div",
    trace.startsWith("Traceback") ? "trace from-end" : "trace",
    el("pre", "", marked(trace, reading.pattern)),
  );

/**
 * @param {Step} step @param {{ name: string, at: number, attributes?: object }} event
 * @param {number} position
 */
function eventView(step, { name, at, attributes = {} }, position) {
  const when = el("span", "muted", `+${duration(Math.max(at - step.node.startedAt, 0))}`);
  const values = Object.keys(attributes).length > 0 && valueView(`${step.id}/event/${position}`, attributes);
  return el("div", "card", el("div", "line", el("b", "clip", marked(name, reading.pattern)), when), values);
}
