// The tree of steps with its waterfall.
/** @import { App, Step, TreeRow, View } from "../types.js" */
import { icon, markedSum } from "../shared/controls.js";
import { classes, el, fill, marked } from "../shared/dom.js";
import { dollars, duration } from "../shared/format.js";
import { virtualList } from "../shared/list.js";
import { excerpt } from "../shared/search.js";
import { kindIcon, stepBadges, stepTime, tokenCount } from "./labels.js";
import { stepPreview } from "./messages.js";
import { matchIn } from "./search.js";
import { isCall } from "./steps.js";

export const TREE_ROW_PX = 28;
const MAX_INDENT = 12;

/** @param {App} app @returns {View & { scroller: HTMLElement, tick(): void }} */
export function treeView(app) {
  const scroller = el("div", { class: "scroller rows", role: "tree", "aria-label": "Steps", tabindex: 0 });
  const heads = el("div", { class: "row heads", "aria-hidden": true });
  const nothing = el("p", "empty", "No step matches.");
  const element = el("div", "tree", heads, nothing, scroller);
  const list = virtualList(
    scroller,
    () => TREE_ROW_PX,
    (/** @type {TreeRow} */ row) => treeRow(app, row),
    (row) => row.step.id,
  );
  const extent = el("span");
  /** Bars are sized in `--ms`, so the waterfall of a running run moves on with no row rendered again. */
  function tick() {
    const { start, end, root } = app.run;
    const ms = Math.max(end, root.data.state === "running" ? Date.now() : 0) - start;
    element.style.setProperty("--ms", `${100 / (ms || 1)}%`);
    extent.textContent = duration(ms);
  }
  return {
    element,
    scroller,
    tick,
    render(reveal, place) {
      const { run, rows, settings } = app;
      /** @param {string} name @param {string} label */
      const head = (name, label) =>
        el("span", { class: `number ${name}`, title: settings.metrics[name] }, label);
      const scale = el("span", "track", el("span", "", "0"), extent);
      tick();
      fill(
        heads,
        el("span", "what", "Step"),
        head("duration", "Time"),
        head("tokens", "Tokens"),
        head("cost", "Est. cost"),
        scale,
      );
      element.classList.toggle("unpriced", run.root.data.costUsd === undefined);
      nothing.hidden = rows.length > 0 || app.searching;
      list.show(rows, place);
      const position = rows.findIndex((row) => row.step === app.selected);
      if (reveal && position >= 0) list.reveal(position);
      scroller.setAttribute("aria-activedescendant", position < 0 ? "" : `step-${app.selected.id}`);
    },
  };
}

/** @param {App} app @param {TreeRow} row */
function treeRow(app, row) {
  const { step, depth, children, open } = row;
  const { run, pattern } = app;
  run.load(step);
  const { data, id, totals } = step;
  const found = pattern && !row.context && !pattern.test(step.name) && matchIn(run, step, pattern);
  const usual = stepPreview(step);
  const preview = found && !pattern.test(usual) ? excerpt(found, pattern) : usual;
  // The list keeps an element that looks the same, which may then outlive this step object.
  const current = () => app.run.byId.get(id) ?? step;
  /** @param {MouseEvent} event */
  const onclick = (event) =>
    /** @type {Element} */ (event.target).closest(".twist") && !app.matches
      ? app.fold(current(), open)
      : app.select(current());
  const attributes = {
    id: `step-${id}`,
    class: classes(
      "row",
      row.context && "context",
      step.failed && (data.errorFrom ? "passing" : "failing"),
      step.onErrorPath && "error-path",
      data.plumbing && "plumbing",
    ),
    role: "treeitem",
    "aria-level": depth + 1,
    "aria-posinset": row.nth,
    "aria-setsize": row.parent?.children ?? 1,
    "aria-selected": step === app.selected,
    "aria-expanded": children ? open : undefined,
    onclick,
  };
  return el(
    "div",
    attributes,
    el(
      "span",
      "what",
      guides(row),
      el("span", children ? "twist" : "leaf", children && icon("right")),
      kindIcon(step),
      depth > MAX_INDENT && el("span", "turn depth", `level ${depth + 1}`),
      el("span", { class: "name clip", title: step.name }, marked(step.name.slice(0, 200), pattern)),
      data.turn && el("span", { class: "turn", title: `Turn ${data.turn}` }, `#${data.turn}`),
      stepBadges(step),
      !open && step.onErrorPath && !step.failed && el("span", "pill error", "error inside"),
      el("span", "preview clip", marked(preview, pattern)),
    ),
    el("span", "number duration", stepTime(step)),
    el("span", "number tokens", tokenCount(totals)),
    el("span", "number cost", markedSum(totals, "costUsd", dollars)),
    el("span", "track", waterfallBar(app, step)),
  );
}

/**
 * The lines that join a row to its ancestors, red where they lead to an error.
 * @param {TreeRow} row
 */
function guides(row) {
  const lines = [];
  for (let above = row.parent; above && lines.length < MAX_INDENT; above = above.parent) {
    const { lastChild, lastErrorChild } = above;
    const elbow = above === row.parent && (row.step.onErrorPath ? "elbow to-error" : "elbow");
    lines.unshift(
      el(
        "i",
        classes(
          "guide",
          elbow,
          lastChild > row.position && "through",
          lastErrorChild > row.position && "hot",
        ),
      ),
    );
  }
  return lines;
}

/** @param {App} app @param {Step} step */
function waterfallBar({ run }, { node, kind, failed, attempt }) {
  const share = (/** @type {number} */ ms) => `calc(${ms.toFixed(3)} * var(--ms))`;
  const style = {
    left: share(node.startedAt - run.start),
    ...(node.endedAt === undefined ? { right: "0" } : { width: share(node.endedAt - node.startedAt) }),
  };
  const tone = failed ? "error" : attempt ? "warn" : kind;
  return el("i", {
    class: classes("bar", tone, !isCall({ kind }) && "thin", node.endedAt === undefined && "open"),
    style,
  });
}
