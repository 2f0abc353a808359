// Which steps the tree shows, and how they hang together.
/** @import { Step, TreeRow } from "../types.js" */

/**
 * With `matches`, the rows are those steps and the way to them, whatever is folded.
 * Hidden plumbing passes its children up; it stays where it is selected or is the origin of an error.
 * @param {Step[]} steps in pre-order
 * @param {{ folded: Set<string>, plumbing: boolean, matches?: Set<Step>, selected?: Step }} shown
 */
export function treeRows(steps, { folded, plumbing, matches, selected }) {
  const wanted = matches && withAncestors(matches, steps.length);
  /** @type {TreeRow[]} */
  const rows = [];
  /**
   * The row that each step's children go under.
   * @type {(TreeRow | undefined)[]}
   */
  const holders = new Array(steps.length);
  for (const step of steps) {
    if (wanted && !wanted[step.index]) continue;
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
    if (parent && step.onErrorPath) parent.lastErrorChild = position;
    const depth = parent ? parent.depth + 1 : 0;
    const open = Boolean(matches) || !folded.has(step.id);
    const context = matches ? !matches.has(step) : false;
    const row = {
      step,
      position,
      depth,
      parent,
      nth,
      children: 0,
      open,
      lastChild: -1,
      lastErrorChild: -1,
      context,
    };
    rows.push((holders[step.index] = row));
  }
  return rows;
}

/** @param {Set<Step>} matches @param {number} count */
function withAncestors(matches, count) {
  const wanted = new Uint8Array(count);
  for (const match of matches) {
    for (let /** @type {Step | undefined} */ step = match; step && !wanted[step.index]; step = step.parent) {
      wanted[step.index] = 1;
    }
  }
  return wanted;
}
