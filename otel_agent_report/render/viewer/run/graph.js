// The run as a graph in which the turns of an agent, and its calls of one model or tool, fold together.
/** @import { Step, Totals } from "../types.js" */
import { addTotals } from "../shared/sums.js";
import { isCall, isModelCall, totalsOf } from "./steps.js";

/**
 * @typedef {Totals & { kind: string, name: string, steps: Step[], errors: number, ms: number,
 *   summedUntil: number, column: number, row: number, below: Vertex[], edges: Map<Vertex, Edge> }} Vertex
 * @typedef {{ from: Vertex, to: Vertex, count: number, errors: number, handoff: boolean }} Edge
 */

/**
 * Edges lead from an agent, workflow or tool to what it called.
 * With `byCaller`, each agent has its own vertex for a model or tool, so that few edges cross.
 * @param {Step[]} steps in pre-order
 */
export function buildGraph(steps, { limit = Infinity, byCaller = false } = {}) {
  /** @type {Map<string, Vertex>} */
  const vertices = new Map();
  /** @type {(Vertex | undefined)[]} */
  const vertexOf = new Array(steps.length);
  /** @type {Vertex | undefined} */
  let handing;
  let omitted = 0;
  for (const step of steps) {
    const { kind, name, data } = step;
    const caller = step.caller && vertexOf[step.caller.index];
    if (isCall(step) || kind === "agent" || kind === "workflow") {
      const handedOver = kind === "agent" && handing && handing.name !== name ? handing : undefined;
      const from = handedOver ?? caller;
      if (kind === "agent") handing = undefined;
      const own = byCaller && isCall(step);
      const key = `${kind} ${name}${own ? `\n${step.caller?.kind} ${step.caller?.name}` : ""}`;
      let vertex = vertices.get(key);
      if (!vertex && vertices.size >= limit) {
        omitted++;
        continue;
      }
      if (!vertex) {
        const column = from ? from.column + 1 : 0;
        const sums = { errors: 0, ms: 0, summedUntil: 0 };
        vertices.set(
          key,
          (vertex = { kind, name, steps: [], ...sums, column, row: 0, below: [], edges: new Map() }),
        );
        from?.below.push(vertex);
      }
      addStep((vertexOf[step.index] = vertex), step);
      if (from) {
        const { count = 0, errors = 0, handoff = !!handedOver } = from.edges.get(vertex) ?? {};
        from.edges.set(vertex, {
          from,
          to: vertex,
          count: count + 1,
          errors: errors + +step.failed,
          handoff,
        });
      }
    }
    if (data.handoff) handing = kind === "agent" ? vertexOf[step.index] : caller;
  }
  return { vertices: [...vertices.values()], omitted };
}

/** @param {Vertex} vertex @param {Step} step */
function addStep(vertex, step) {
  vertex.steps.push(step);
  vertex.errors += +step.failed;
  // A step inside another of the same vertex is in that one's time, and in its sums unless it is a model call.
  const isInside = step.index < vertex.summedUntil;
  if (!isInside) {
    vertex.summedUntil = step.end;
    vertex.ms += step.node.durationMs ?? 0;
  }
  if (!isInside || isModelCall(step)) addTotals(vertex, totalsOf(step));
}

/**
 * Give each leaf a row, and centre each caller on what it called first. Returns the next free row.
 * @param {Vertex} vertex @returns {number}
 */
export function placeRows(vertex, free = 0) {
  const { below } = vertex;
  const next = below.reduce((row, each) => placeRows(each, row), free);
  vertex.row = below.length ? (below[0].row + below[below.length - 1].row) / 2 : free;
  return Math.max(next, free + 1);
}
