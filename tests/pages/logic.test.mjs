// The viewer's logic, which needs no browser. Run with `node --test tests/pages/logic.test.mjs`.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { fieldWarning, parseQuery } from "../../otel_agent_report/render/viewer/index/query.js";
import { readRows } from "../../otel_agent_report/render/viewer/index/runs.js";
import { durationPercentiles, timeBuckets } from "../../otel_agent_report/render/viewer/index/series.js";
import { buildGraph, placeRows } from "../../otel_agent_report/render/viewer/run/graph.js";
import { resolveMessages } from "../../otel_agent_report/render/viewer/run/messages.js";
import { treeRows } from "../../otel_agent_report/render/viewer/run/rows.js";
import { searchPattern } from "../../otel_agent_report/render/viewer/shared/search.js";
import { settings } from "../../otel_agent_report/render/viewer/shared/settings.js";
import { createRun } from "../../otel_agent_report/render/viewer/run/steps.js";
import { transcriptEntries } from "../../otel_agent_report/render/viewer/run/transcript.js";
import {
  compact,
  dollars,
  duration,
  oneLine,
  plural,
} from "../../otel_agent_report/render/viewer/shared/format.js";
import { asText, jsonOf, membersOf, parseExact } from "../../otel_agent_report/render/viewer/shared/json.js";

const fixture = (name) => JSON.parse(readFileSync(new URL(name, import.meta.url), "utf8"));
const PRINT_SETTINGS = "from otel_agent_report.render.pages import *; print(dumps(INDEX_SETTINGS).decode())";
Object.assign(
  settings,
  JSON.parse(execFileSync(process.env.PYTHON ?? ".venv/bin/python", ["-c", PRINT_SETTINGS])),
);
const KINDS = ["workflow", "agent", "chat", "tool", "step"];
const node = (id, kind, data = {}, children = [], name = id) => ({
  id,
  name,
  kind,
  startedAt: 0,
  endedAt: 0,
  data,
  children,
});
Object.assign(settings, { fields: Object.fromEntries(KINDS.map((kind) => [kind, []])), blockSteps: 1 });
const runOf = (...children) => createRun(node("root", "workflow", {}, children));
const edgesOf = (vertices) => vertices.flatMap(({ edges }) => [...edges.values()]);
const says = (role, content) => ({ role, parts: [{ type: "text", content }] });

/** Whole numbers below a limit, the same for the same seed. */
const seeded = (seed) => (limit) => (seed = (seed * 48271) % 2147483647) % limit;

function randomRun(below) {
  const nodes = [node("0", "agent")];
  for (let id = 1; id < 60; id++) {
    const kind = KINDS[below(KINDS.length)];
    nodes.push(node(String(id), kind, { plumbing: kind === "step" }, [], `name ${below(4)}`));
    const parent = nodes[below(id)];
    if (parent.kind === "step") nodes[id].data.calledBy = parent.data.calledBy ?? parent.above;
    nodes[id].above = parent.id;
    parent.children.push(nodes[id]);
  }
  return runOf(nodes[0]);
}

test("figures are written as Python writes them", () => {
  const functions = { duration, dollars, plural, one_line: oneLine };
  for (const [name, cases] of Object.entries(fixture("formats.json"))) {
    for (const each of cases) assert.equal(functions[name](...each.slice(0, -1)), each.at(-1));
  }
});

test("a compact number rounds into the next unit, and an unknown figure is empty", () => {
  assert.deepEqual([9999, 99_960, 999_499, 999_500, undefined].map(compact), [
    "9,999",
    "100k",
    "999k",
    "1.00M",
    "",
  ]);
  assert.deepEqual([duration(undefined), dollars(undefined)], ["", ""]);
});

test("pointers give back any prompt", () => {
  for (let seed = 1; seed < 200; seed++) {
    const below = seeded(seed);
    const [chats, held] = [[], []];
    for (let id = 0; id < 12; id++) {
      const [promptDelta, prompt, reply] = [[], [], [says("assistant", `reply ${id}`)]];
      for (let item = 0; item < 3; item++) {
        const from = id && below(2) ? below(id) : undefined;
        const start = from === undefined ? 0 : below(held[from].length);
        const slice =
          from === undefined
            ? [says("user", `${id}.${item}`)]
            : held[from].slice(start, start + 1 + below(6));
        promptDelta.push(from === undefined ? slice[0] : { from: String(from), start, count: slice.length });
        prompt.push(...slice);
      }
      chats.push(node(String(id), "chat", { promptDelta, reply }));
      held.push([...prompt, ...reply]);
      assert.deepEqual(resolveMessages(runOf(...chats), promptDelta), prompt);
    }
  }
});

test("a chain of 30,000 pointers needs no recursion", () => {
  const chats = Array.from({ length: 30_000 }, (_, id) => {
    const earlier = id ? [{ from: String(id - 1), start: 0, count: id }] : [];
    return node(String(id), "chat", { promptDelta: [...earlier, says("user", "more")] });
  });
  const run = runOf(node("agent", "agent", {}, chats));
  assert.equal(resolveMessages(run, chats.at(-1).data.promptDelta).length, 30_000);
});

test("content keeps its digits and order, and is laid out as Python lays it out", () => {
  const layouts = fixture("layouts.json");
  const { output } = parseExact(`{"output":${layouts.compact}}`);
  for (const [layout, text] of Object.entries(layouts)) assert.equal(asText(output, layout), text);
});

test("any JSON splits into its members and is written back unchanged", () => {
  const scalars = [
    "10.0",
    "107505301260286111",
    "null",
    '"\\\\"',
    '"\\",\\"input\\":[{"',
    '"\\\\u003c ]"',
    "[]",
    "{}",
  ];
  for (let seed = 1; seed < 200; seed++) {
    const below = seeded(seed);
    const items = (depth) => Array.from({ length: 3 }, () => value(depth));
    const value = (depth) => (depth && below(2) ? `[${items(depth - 1)}]` : scalars[below(scalars.length)]);
    const members = items(3).map((json, at) => [String(9 - at), json]);
    const object = `{${members.map(([name, json]) => `"${name}":${json}`)}}`;
    assert.deepEqual(membersOf(object), members);
    assert.deepEqual(
      membersOf(object.replace(/^{|}$/g, (brace) => (brace === "{" ? "{\n " : " }"))),
      members,
    );
    assert.equal(jsonOf(parseExact(`{"id":1,"input":${object}}`)), `{"id":1,"input":${object}}`);
  }
});

test("a search finds a value however it is typed", () => {
  for (const { text, found, missed } of fixture("searches.json")) {
    for (const query of found) assert.match(text, searchPattern(query));
    for (const query of missed) assert.doesNotMatch(text, searchPattern(query));
  }
});

test("an agent inside another of its name is counted once in the graph", () => {
  const inner = node("inner", "agent", { tokens: 5 }, [], "agent");
  const { steps } = runOf(
    node("outer", "agent", { tokens: 20 }, [node("ask", "tool", {}, [inner])], "agent"),
  );
  assert.equal(buildGraph(steps).vertices.find(({ name }) => name === "agent").tokens, 20);
});

test("rows are the steps that are neither plumbing nor under a fold", () => {
  for (let seed = 1; seed < 100; seed++) {
    const below = seeded(seed);
    const { steps } = randomRun(below);
    const folded = new Set(steps.filter(() => !below(8)).map(({ id }) => id));
    const above = (step) =>
      (step.parent ? [step.parent, ...above(step.parent)] : []).filter(({ data }) => !data.plumbing);
    const expected = steps.filter(
      (step) => !step.data.plumbing && !above(step).some(({ id }) => folded.has(id)),
    );
    const rows = treeRows(steps, { folded, plumbing: false });
    assert.deepEqual(
      rows.map(({ step, depth }) => [step.id, depth]),
      expected.map((step) => [step.id, above(step).length]),
    );
  }
});

test("the graph and the transcript hold each call once, and no vertices overlap", () => {
  for (let seed = 1; seed < 100; seed++) {
    const { steps } = randomRun(seeded(seed));
    const { vertices } = buildGraph(steps, { byCaller: true });
    assert.equal(
      edgesOf(vertices).reduce((sum, { count }) => sum + count, 0),
      steps.filter(({ kind }) => kind !== "step").length - 1,
    );
    placeRows(vertices[0]);
    for (const one of vertices) {
      assert.equal(
        vertices.filter((other) => other.column === one.column && Math.abs(other.row - one.row) < 1).length,
        1,
      );
    }
    const entries = transcriptEntries(steps);
    const inPhase = (...phases) =>
      entries.filter(({ phase }) => phases.includes(phase)).map(({ step }) => step.id);
    assert.deepEqual(
      inPhase("whole", "start"),
      steps.filter(({ kind }) => kind === "chat" || kind === "tool").map(({ id }) => id),
    );
    assert.deepEqual(inPhase("start").sort(), inPhase("end").sort());
  }
});

test("a handoff is an edge from one agent to the next", () => {
  const { steps } = runOf(
    node("triage", "agent", {}, [node("pass", "step", { handoff: true })]),
    node("billing", "agent"),
  );
  const edges = edgesOf(buildGraph(steps).vertices).map(({ from, to, handoff }) => [
    from.name,
    to.name,
    handoff,
  ]);
  assert.deepEqual(edges, [
    ["root", "triage", false],
    ["triage", "billing", true],
  ]);
});

test("every run falls in the bucket of its time, over any span", () => {
  const below = seeded(7);
  for (let span = 1; span < 1e12; span *= 3) {
    const rows = Array.from({ length: 50 }, () => ({ startedAt: 1.7e12 + (below(1000) / 1000) * span }));
    const buckets = timeBuckets(rows.sort((one, other) => other.startedAt - one.startedAt));
    assert.ok(buckets.length <= 41);
    assert.equal(
      buckets.flatMap(({ from, to, rows }) =>
        rows.filter(({ startedAt }) => from <= startedAt && startedAt < to),
      ).length,
      50,
    );
  }
});

test("day bars begin at midnight on both sides of a clock change", () => {
  process.env.TZ = "Europe/Paris";
  const rows = Array.from({ length: 30 }, (_, day) => ({ startedAt: Date.UTC(2027, 3, 10 - day, 9) }));
  const starts = timeBuckets(rows).map(({ from }) => new Date(from).getHours());
  assert.deepEqual(starts, Array(30).fill(0));
});

test("a condition selects the runs that it selects for the commands", () => {
  const { rows, cases, refused } = fixture("../filter_cases.json");
  const typed = (condition) => condition.replace(/[^=<>]* .*/, (value) => JSON.stringify(value));
  for (const { where, runs } of cases) {
    const { tests } = parseQuery(where.map(typed).join(" "));
    const names = rows.filter((row) => tests.every((each) => each(row))).map(({ name }) => name);
    assert.equal(names.join(""), runs, where.join(" "));
  }
  for (const condition of refused) assert.ok(parseQuery(condition).problem, condition);
  assert.match(parseQuery("error_result=busy").problem, /belongs to a run's calls/);
  const selects = (query, row) => parseQuery(query).tests.every((each) => each(row));
  assert.ok(selects("error_result=*", rows[2]) && !selects("error_result=*", rows[1]));
  assert.ok(!selects("tools!=pay", { toolCalls: 1 }));
  assert.equal(fieldWarning("outcome=ok tenent!=acme", rows), "No run has the field tenent.");
  assert.equal(fieldWarning("tenant=none role=tester replay_of=* score.tone=", rows), undefined);
});

test("percentiles are interpolated, and leave out runs that have not ended", () => {
  const rows = [10, 30, 20].map((durationMs) => ({ outcome: "ok", durationMs }));
  assert.deepEqual(durationPercentiles([...rows, { outcome: "running", durationMs: 1e6 }]), [20, 29]);
  assert.deepEqual(durationPercentiles([]), [undefined, undefined]);
});

test("a line that is torn anywhere is skipped, and the next is read", () => {
  const [torn, next] = ["a", "b"].map((id) => `\t["${id}",1,5.5,"ok","name [1]"]\t\n`);
  for (let length = 0; length < torn.length - 1; length++) {
    for (const gap of ["", "\n"]) {
      const text = torn.slice(0, length) + gap + next;
      const { runs } = readRows(text, ["id", "revision", "startedAt", "outcome", "name"]);
      assert.deepEqual(
        [...runs.values()].map(({ id, name }) => [id, name]),
        [["b", "name [1]"]],
      );
    }
  }
});

test("of two lines with one revision, the later wins", () => {
  const text = '\t["a",1,5,"running"]\t\n\t["a",1,5,"interrupted"]\t\n';
  const { runs } = readRows(text, ["id", "revision", "startedAt", "outcome"]);
  assert.equal(runs.get("a").outcome, "interrupted");
});
