// The graph of agents, models and tools.
/** @import { Edge, Vertex } from "./graph.js" */
import { classes, el, svg } from "../shared/dom.js";
import { compact, dotted, duration, plural, whole } from "../shared/format.js";
import { sumText } from "../shared/sums.js";
import { app, selectNext } from "./app.js";
import { buildGraph, placeRows } from "./graph.js";
import { kindIcon } from "./labels.js";

const MAX_VERTICES = 300;
const BOX = { width: 156, height: 62, across: 204, down: 72, margin: 16 };

/** @param {Vertex} vertex */
const cornerOf = ({ column, row }) => [BOX.margin + column * BOX.across, BOX.margin + row * BOX.down];

/** @param {HTMLElement} frame it is shrunk to fit this, as far as it stays readable */
export function graphOf(frame) {
  const { vertices, omitted } = buildGraph(app.run.steps, { limit: MAX_VERTICES, byCaller: true });
  const [root] = vertices;
  const rows = placeRows(root);
  // A root that only wraps one agent would take a column and say nothing.
  if (root.steps.length === 1 && root.below[0]?.kind === "agent" && root.edges.size === 1) {
    vertices.shift();
    for (const vertex of vertices) vertex.column--;
  }
  const edges = vertices.flatMap((vertex) => [...vertex.edges.values()]);
  const width = Math.max(...vertices.map((vertex) => cornerOf(vertex)[0])) + BOX.width + 2 * BOX.margin;
  const height = rows * BOX.down + 2 * BOX.margin;
  const zoom = Math.min(Math.max(frame.clientWidth / (width + 16), 0.8), 1);
  const style = { width: `${width}px`, height: `${height}px`, zoom };
  const limit = `The graph stops at ${MAX_VERTICES} names, and leaves out ${plural(omitted, "step")}.`;
  return [
    omitted && el("p.notice.neutral", limit),
    el("div.canvas", { style }, svg("svg", { width, height }, edges.map(edgeView)), vertices.map(vertexView)),
  ];
}

/** @param {Vertex} vertex */
function vertexView(vertex) {
  const { steps, errors, name, tokens } = vertex;
  const [left, top] = cornerOf(vertex);
  const place = steps.indexOf(app.selected);
  const running = steps.some((step) => step.data.state === "running");
  const count =
    place >= 0 && steps.length > 1
      ? `${whole(place + 1)} of ${whole(steps.length)}`
      : `${whole(steps.length)}×`;
  const isContext = app.matches && !steps.some((step) => app.matches?.has(step));
  const usage = dotted(
    tokens !== undefined && `${sumText(vertex, "tokens", compact)} tok`,
    errors && `${whole(errors)} failed`,
  );
  const attributes = {
    "data-key": steps[0].id,
    class: classes(errors && "failing", running && "busy", isContext && "context"),
    "aria-pressed": place >= 0,
    title: `${name}: click to go through its steps`,
    style: { left: `${left}px`, top: `${top}px`, width: `${BOX.width}px`, height: `${BOX.height}px` },
    onclick: () => selectNext(steps),
  };
  const figures = dotted(count, running ? "running" : vertex.ms && duration(vertex.ms));
  return el(
    "button.vertex",
    attributes,
    el("span.line", kindIcon(vertex), el("b.clip", name)),
    el("span.clip.muted.small", figures),
    usage && el("span.clip.muted.small", usage),
  );
}

/** @param {Edge} edge */
function edgeView({ from, to, count, errors, handoff }) {
  const [[fromX, fromY], [toX, toY]] = [cornerOf(from), cornerOf(to)];
  const forward = to.column > from.column;
  // An edge to an earlier column arrives from the right, a little below the edges that leave there.
  const [x1, y1] = [fromX + BOX.width, fromY + BOX.height / 2];
  const [x2, y2] = forward ? [toX, toY + BOX.height / 2] : [toX + BOX.width, toY + BOX.height - 8];
  const side = forward ? -1 : 1;
  const path = `M${x1} ${y1}C${x1 + 30} ${y1} ${x2 + side * 44} ${y2} ${x2} ${y2}m${side * 5} -4l${-side * 5} 4l${side * 5} 4`;
  // Counts stand by the arrow of the first edge into a vertex, and halfway along any other.
  const [x, y] = from.below.includes(to)
    ? [x2 - 17, y2 - 6]
    : [(x1 + x2) / 2 + (forward ? -5 : 28), (y1 + y2) / 2];
  return svg(
    "g.edge",
    { class: classes(errors && "failing", handoff && "handoff") },
    svg("title", `${from.name} ${handoff ? "hands off to" : "calls"} ${to.name}: ${plural(count, "time")}`),
    svg("path", { d: path }),
    svg("text", { x, y }, compact(count)),
  );
}
