// The tree of steps with its waterfall.
/** @import { Step, TreeRow, View } from "../types.js" */
import { icon, markedSum } from "../shared/controls.js";
import { classes, el } from "../shared/dom.js";
import { dollars, duration } from "../shared/format.js";
import { virtualList } from "../shared/list.js";
import { excerpt } from "../shared/search.js";
import { settings } from "../shared/settings.js";
import { app, foldStep, selectStep } from "./app.js";
import { highlighted, kindIcon, stepBadges, stepTime, tokenCount } from "./labels.js";
import { stepPreview } from "./messages.js";
import { matchIn } from "./search.js";
import { isCall, isOnErrorPath, totalsOf } from "./steps.js";

export const TREE_ROW_PX = 28;
const MAX_INDENT = 12;
const FIGURE_HEADS = { duration: "Time", tokens: "Tokens", cost: "Est. cost" };

export function treeView() {
  const scroller = el("div.scroller.rows", { role: "tree", "aria-label": "Steps", tabindex: 0 });
  const extent = el("span");
  const figures = Object.entries(FIGURE_HEADS).map(([name, label]) =>
    el(`span.number.${name}`, { title: settings.metrics[name] }, label),
  );
  const scale = el("span.track", el("span", "0"), extent);
  const heads = el("div.row.heads", { "aria-hidden": true }, el("span.what", "Step"), figures, scale);
  const nothing = el("p.empty", "No step matches.");
  const element = el("div.tree", heads, nothing, scroller);
  const list = virtualList(
    scroller,
    () => TREE_ROW_PX,
    treeRow,
    (row) => row.step.id,
  );
  /** Bars are sized in `--ms`, so the waterfall of a running run moves on with no row rendered again. */
  function tick() {
    const { start, end, root } = app.run;
    const ms = Math.max(end, root.data.state === "running" ? Date.now() : 0) - start;
    element.style.setProperty("--ms", `${100 / (ms || 1)}%`);
    extent.textContent = duration(ms);
  }
  /** @type {View["render"]} */
  function render(reveal, place) {
    const { run, rows } = app;
    tick();
    element.classList.toggle("unpriced", run.root.data.costUsd === undefined);
    nothing.hidden = rows.length > 0 || app.searching;
    list.show(rows, place);
    const position = rows.findIndex((row) => row.step === app.selected);
    if (reveal && position >= 0) list.reveal(position);
    scroller.setAttribute("aria-activedescendant", position < 0 ? "" : `step-${app.selected.id}`);
  }
  return { element, scroller, tick, render };
}

/** @param {TreeRow} row */
function treeRow(row) {
  const { step, depth, children, open } = row;
  const { run, pattern } = app;
  run.load(step);
  const { data, id } = step;
  const isContext = app.matches && !app.matches.has(step); // It is shown only as the way to a match.
  const found = pattern && !isContext && !pattern.test(step.name) && matchIn(run, step, pattern);
  const usual = stepPreview(step);
  const preview = found && !pattern.test(usual) ? excerpt(found, pattern) : usual;
  /** @param {MouseEvent} event */
  const onclick = (event) =>
    /** @type {Element} */ (event.target).closest(".twist") && !app.matches
      ? foldStep(id, open)
      : selectStep(id);
  const attributes = {
    id: `step-${id}`,
    class: classes(
      "row",
      isContext && "context",
      step.failed && (data.errorFrom ? "passing" : "failing"),
      isOnErrorPath(step) && "error-path",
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
      "span.what",
      guides(row),
      children ? el("span.twist", icon("right")) : el("span.leaf"),
      kindIcon(step),
      depth > MAX_INDENT && el("span.turn.depth", `level ${depth + 1}`),
      el("span.name.clip", { title: step.name }, highlighted(step.name.slice(0, 200))),
      data.turn && el("span.turn", { title: `Turn ${data.turn}` }, `#${data.turn}`),
      stepBadges(step),
      !open && isOnErrorPath(step) && !step.failed && el("span.pill.error", "error inside"),
      el("span.preview.clip", highlighted(preview)),
    ),
    el("span.number.duration", stepTime(step)),
    el("span.number.tokens", tokenCount(totalsOf(step))),
    el("span.number.cost", markedSum(totalsOf(step), "costUsd", dollars)),
    el("span.track", waterfallBar(step)),
  );
}

/**
 * The lines that join a row to its ancestors, red where they lead to an error.
 * @param {TreeRow} row
 */
function guides(row) {
  const lines = [];
  for (let above = row.parent; above && lines.length < MAX_INDENT; above = above.parent) {
    const { lastChild = -1, lastErrorChild = -1 } = above;
    const elbow = above === row.parent && (isOnErrorPath(row.step) ? "elbow to-error" : "elbow");
    const onward = classes(lastChild > row.position && "through", lastErrorChild > row.position && "hot");
    lines.unshift(el("i.guide", { class: classes(elbow, onward) }));
  }
  return lines;
}

/** @param {Step} step */
function waterfallBar({ node, kind, failed, attempt }) {
  const share = (/** @type {number} */ ms) => `calc(${ms.toFixed(3)} * var(--ms))`;
  const style = {
    left: share(node.startedAt - app.run.start),
    ...(node.endedAt === undefined ? { right: "0" } : { width: share(node.endedAt - node.startedAt) }),
  };
  const tone = failed ? "error" : attempt ? "warn" : kind;
  const shape = classes(!isCall({ kind }) && "thin", node.endedAt === undefined && "open");
  return el(`i.bar.${tone}`, { class: shape, style });
}
