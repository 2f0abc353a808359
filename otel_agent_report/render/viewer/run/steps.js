// A report as a flat list of steps that know their parents.
/** @import { Facts, Kind, ReportNode, Run, Step, Totals } from "../types.js" */
import { settings } from "../shared/settings.js";

/** @param {Step} step */
export const isModelCall = (step) => step.kind === "chat" || step.data.reportedByAgent === true;

/** @param {{ kind: string }} step */
export const isCall = ({ kind }) => ["chat", "tool", "embedding", "retrieval"].includes(kind);

/** Whether it or something beneath it failed. @param {Step} step */
export const isOnErrorPath = ({ failed, data }) => failed || data.errorInside === true;

/** The tokens and cost here and beneath. @param {Step} step @returns {Totals} */
export const totalsOf = ({ data }) => data.nestedTotals ?? data;

/** @param {ReportNode} node @returns {Kind} */
const kindOf = ({ kind, data }) => (kind === "step" && /** @type {Kind} */ (data.operation)) || kind;

/**
 * @param {ReportNode} report
 * @param {(number: number) => Record<string, unknown>[] | undefined} [readBlock] of a large run's content
 * @returns {Run}
 */
export function createRun(report, readBlock) {
  const { fields, blockSteps } = settings;
  const ours = Object.fromEntries(Object.entries(fields).map(([kind, names]) => [kind, new Set(names)]));
  const anyKind = new Set(Object.values(fields).flat());

  /**
   * A tool may have an attribute named `tokens`, which is no figure of ours.
   * @param {ReportNode} node @returns {Facts}
   */
  function factsOf(node) {
    const [kind, data] = [kindOf(node), node.data];
    const hasClash = Object.keys(data).some((name) => !ours[kind].has(name) && anyKind.has(name));
    return hasClash
      ? Object.fromEntries(Object.entries(data).filter(([name]) => ours[kind].has(name)))
      : data;
  }

  const { steps, byId } = flatten(report, factsOf);
  const loaded = new Set();
  /** @param {Step} step */
  function load(step) {
    const number = Math.floor(step.index / blockSteps);
    if (!readBlock || loaded.has(number)) return true;
    const block = readBlock(number);
    if (!block) return false;
    block.forEach((rest, offset) => {
      const each = steps[number * blockSteps + offset];
      each.node.data = { ...each.node.data, ...rest };
      each.data = factsOf(each.node);
    });
    loaded.add(number);
    return true;
  }

  const [root] = steps;
  const start = report.startedAt;
  const end = Math.max(start + (root.data.elapsedMs ?? 0), root.data.state === "running" ? Date.now() : 0);
  const plumbing = steps.filter((step) => step.data.plumbing).length;
  return { id: report.runId ?? report.id, root, steps, byId, start, end, plumbing, ours, load };
}

/** @param {ReportNode} report @param {(node: ReportNode) => Facts} factsOf */
function flatten(report, factsOf) {
  /** @type {Step[]} */
  const steps = [];
  /** @type {Map<string, Step>} */
  const byId = new Map();
  /** @type {[ReportNode, Step | undefined][]} */
  const stack = [[report, undefined]];
  for (let next; (next = stack.pop());) {
    const [node, holder] = next;
    const { id, name, parentId, children } = node;
    const parent = parentId ? byId.get(parentId) : holder;
    const data = factsOf(node);
    const attempt = Boolean(data.retried || parent?.attempt);
    const failed = node.error !== undefined && !attempt;
    const caller = data.calledBy ? byId.get(data.calledBy) : parent;
    const [index, kind] = [steps.length, kindOf(node)];
    /** @type {Step} */
    const step = { index, end: index + 1, id, name, kind, node, data, parent, caller, attempt, failed };
    steps.push(step);
    byId.set(id, step);
    for (let at = children.length - 1; at >= 0; at--) stack.push([children[at], step]);
  }
  for (const step of steps) {
    const asker = step.data.askedBy && byId.get(step.data.askedBy);
    if (asker) (asker.asked ??= []).push(step);
    const listener = step.data.answeredIn && byId.get(step.data.answeredIn);
    if (listener) (listener.answered ??= []).push(step);
  }
  for (const { parent, end } of steps.toReversed()) if (parent) parent.end = Math.max(parent.end, end);
  return { steps, byId };
}

/**
 * The step with this id, with its content.
 * @param {Run} run @param {string | undefined} id
 */
export function loadedStep(run, id) {
  const step = run.byId.get(id ?? "");
  if (step) run.load(step);
  return step;
}

/** @param {Run} run @param {Step} step */
export const stepsBeneath = ({ steps }, { index, end }) => steps.slice(index + 1, end);

/** @param {Run} run @param {string} signal */
export const signalSteps = (run, signal) =>
  (run.root.data.signals?.[signal] ?? []).flatMap((id) => run.byId.get(id) ?? []);

/** The steps that raised an error, or returned one. @param {Run} run */
export const errorSteps = (run) => [...signalSteps(run, "errors"), ...signalSteps(run, "errorResults")];

/**
 * The entries of `data` that are neither ours nor explicit meta.
 * @param {Run} run @param {Step} step
 */
export function attributesOf(run, step) {
  const meta = step.data.meta ?? {};
  const isAttribute = (/** @type {string} */ name) =>
    !run.ours[step.kind].has(name) && !Object.hasOwn(meta, name);
  return Object.fromEntries(Object.entries(step.node.data).filter(([name]) => isAttribute(name)));
}
