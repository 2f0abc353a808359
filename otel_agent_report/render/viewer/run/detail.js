// The pane that shows everything about the selected step.
/** @import { App, Child, Step } from "../types.js" */
import { iconButton } from "../shared/controls.js";
import { el, marked, refill } from "../shared/dom.js";
import { compact, dollars, dotted, duration, lacks, moment, plural } from "../shared/format.js";
import { chatDetail } from "./chat-detail.js";
import { kindIcon, stepBadges, stepLink, stepTime, stepTitle } from "./labels.js";
import { budgetSection, callTable, runOverview, scoreSection } from "./overview.js";
import { attributesOf, isModelCall, stepsBeneath } from "./steps.js";
import {
  copyButton,
  foldable,
  foldedSection,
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
  paused: "This step paused the run, to wait for input or approval.",
  cancelled: "This step was cancelled.",
};

/** @param {App} app */
export function detailPane(app) {
  const element = el("aside", { class: "detail", "aria-label": "Selected step", tabindex: 0 });
  let renderedId = "";
  let renderedFrom = "";
  function render() {
    const step = app.selected;
    const ready = app.run.load(step);
    // Left alone while nothing in it changes, so that a live run does not take the reader's text selection.
    const related = [...stepsBeneath(app.run, step), ...(step.asked ?? [])];
    const open = related.filter(({ node }) => node.endedAt === undefined);
    const around = [related.length, open.length, app.state.query, ready, document.readyState === "loading"];
    const source = JSON.stringify([{ ...step.node, children: undefined }, around]);
    if (source === renderedFrom) return;
    refill(
      element,
      detailHead(app, step),
      el("div", "stack", ready ? detailBody(app, step) : el("p", "muted", "Loading…")),
    );
    if (step.id !== renderedId) {
      element.scrollTop = 0;
      element.querySelector(".stack mark")?.scrollIntoView({ block: "center" });
    }
    [renderedId, renderedFrom] = [step.id, source];
  }
  return { element, render };
}

/** @param {App} app @param {Step} step */
function detailHead(app, step) {
  const { data, node, owner } = step;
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
      fact([step.kind, owner?.parent && [" in ", stepLink(app, owner)]]),
      fact(stepTime(step), metrics.duration),
      fact(step.parent && `at +${duration(node.startedAt - app.run.start)}`, moment(node.startedAt)),
      fact(data.firstChunkMs !== undefined && `first chunk ${duration(data.firstChunkMs)}`),
      fact(data.turns && plural(data.turns, "turn")),
      fact(
        data.iterations !== undefined &&
          plural(data.iterations, "iteration") + (data.maxIterations ? ` of ${data.maxIterations}` : ""),
      ),
      fact(
        data.tokens !== undefined && dotted(`${compact(data.tokens)} tokens`, lacks(step.withoutUsage)),
        metrics.tokens,
      ),
      fact(
        data.costUsd !== undefined && dotted(`est. ${dollars(data.costUsd)}`, lacks(step.withoutCost)),
        metrics.cost,
      ),
      fact(data.stopReason && `stop: ${data.stopReason}`),
      fact(data.askedBy && ["asked by ", stepLink(app, app.run.byId.get(data.askedBy))]),
      fact(data.concurrent && "in parallel"),
    ),
  );
}

/** @param {App} app @param {Step} step @returns {Child} */
function detailBody(app, step) {
  const { run } = app;
  const { id, data, kind, owner } = step;
  const isTool = kind === "tool";
  const textClass = isTool ? "text code" : "text";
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
    data.repeatOf &&
      el(
        "div",
        "notice warn",
        "It has the same input as ",
        stepLink(app, run.byId.get(data.repeatOf), "an earlier call"),
        ".",
      ),
    notes.map((note) => note && el("div", "notice neutral", note)),
    data.exceeded && budgetSection(step),
    step.kind === "workflow" && scoreSection(app, step),
    !step.parent && runOverview(app),
    isModelCall(step) && chatDetail(app, step),
    valueSection(id, isTool ? "Arguments" : "Input", data.input, textClass),
    valueSection(id, isTool ? "Result" : "Output", data.output, textClass),
    step.failed &&
      data.plumbing &&
      owner?.kind === "tool" &&
      run.load(owner) &&
      valueSection(id, `Arguments of ${owner.name}`, owner.data.input, "text code"),
    callTable(app, step),
    !data.exceeded && budgetSection(step),
    valueSection(id, "Usage", data.usage),
    valueSection(id, "Meta", data.meta),
    data.events &&
      section(
        "Events",
        paged(`${id}/events`, data.events, (event, at) => eventView(step, event, at)),
        () => data.events,
      ),
    foldedSection(id, "Attributes", attributes, !isModelCall(step) && Object.keys(attributes).length <= 12),
    foldedSection(id, "Resource", data.resource),
    foldedSection(id, "Span", Object.fromEntries(Object.entries(identity).filter(([, value]) => value))),
  ];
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
    withStack && stackTrace && foldable(key, "Stack trace", () => traceView(stackTrace), true),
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
