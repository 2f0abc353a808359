// Which steps the tree shows, and how they hang together.
/** @import { Step, TreeRow } from "../types.js" */
import { isOnErrorPath } from "./steps.js";

/**
 * With `matches`, the rows are those steps and the way to them, whatever is folded.
 * Hidden plumbing passes its children up; it stays where it is selected or is the origin of an error.
 * @param {Step[]} steps in pre-order
 * @param {{ folded: Set<string>, plumbing: boolean, matches?: Set<Step>, selected?: Step }} shown
 */
export function treeRows(steps, { folded, plumbing, matches, selected }) {
  const wanted = matches && new Set(matches);
  // The loop also visits the parents that it adds.
  for (const { parent } of wanted ?? []) if (parent) wanted?.add(parent);
  /** @type {TreeRow[]} */
  const rows = [];
  /**
   * The row that each step's children go under.
   * @type {(TreeRow | undefined)[]}
   */
  const holders = new Array(steps.length);
  for (const step of steps) {
    if (wanted && !wanted.has(step)) continue;
    const parent = step.parent && holders[step.parent.index];
    if (step.parent && !parent) continue;
    const needed = step === selected || matches?.has(step) || (step.failed && !step.data.errorFrom);
    if (parent && step.data.plumbing && !plumbing && !needed) {
      holders[step.index] = parent;
      continue;
    }
    const nth = parent ? ++parent.children : 1;
    if (parent && !parent.open) continue;
    const position = rows.length;
    if (parent) parent.lastChild = position;
    if (parent && isOnErrorPath(step)) parent.lastErrorChild = position;
    const depth = parent ? parent.depth + 1 : 0;
    const open = Boolean(matches) || !folded.has(step.id);
    rows.push((holders[step.index] = { step, position, depth, parent, nth, children: 0, open }));
  }
  return rows;
}
