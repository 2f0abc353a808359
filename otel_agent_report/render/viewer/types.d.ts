// What Python embeds in the pages, and what the viewer makes of it.
import type schema from "../../schemas/report.schema.json";

type Definitions = (typeof schema)["$defs"];
/** The schema's names. An imported JSON file shows only which of them are counts, so `Typed` gives other types. */
type FieldsOf<Properties, Typed> = Typed & {
  [Name in Exclude<keyof Properties, keyof Typed>]?: Properties[Name] extends { minimum: number }
    ? number
    : any;
};
type DataOf<Kind extends string> = Definitions[`${Kind}Data` & keyof Definitions]["properties"];

export interface Settings {
  live: boolean;
  /** The label for one, the label for several, the meaning, and the name that users type. */
  signals: Record<string, [string, string, string, string]>;
  metrics: Record<string, string>;
  /** The signals of a run that reached a limit of its author's. */
  limitSignals: string[];
  /** A pattern for the names of the scores for which lower is better. */
  faultNames: string;
  /** Run page: the names in `data` that are ours, by kind. */
  fields: Record<string, string[]>;
  /** Run page: how many steps each block of a large run's content covers. */
  blockSteps: number;
  /** Index: the fields of a row, in the order of a line's values. */
  columns: string[];
  /** Index: the row's key for each field of a run, the signal that each count is of, and the fields of calls. */
  filterFields: { ofRun: Record<string, keyof Row>; signalCounts: Record<string, string>; ofCall: string[] };
}

export type Scores = Record<string, boolean | number | string>;
export type Child = Node | string | number | false | null | undefined | Child[];
export type Attributes = Record<string, any>;
export type ElementOf<Selector> = Selector extends `${infer Tag}.${string}`
  ? ElementOf<Tag>
  : HTMLElementTagNameMap[Selector & keyof HTMLElementTagNameMap];
export type Kind = "workflow" | "loop" | "parallel" | "agent" | "chat" | "tool" | "step" | Operation;
/** In the report, these are a `step` with an `operation`. */
type Operation = "embedding" | "retrieval";

export type Part = FieldsOf<
  Definitions["message"]["properties"]["parts"]["items"]["properties"] &
    Definitions["toolPart"]["properties"],
  /** The viewer adds the step that ran a call or gave a result, and the request's marker. */
  { type: string; tool?: Step; cache_control?: unknown }
>;
export interface Message {
  role: string;
  sentRole?: string;
  name?: string;
  parts: Part[];
}
export interface Pointer {
  from: string;
  start: number;
  count: number;
}

/** `hasOpenPart`: in a sum that the page made, a part has not ended. */
export type Totals = FieldsOf<DataOf<"workflow">, { state?: string; hasOpenPart?: boolean }>;

export interface InputSplit {
  system?: number;
  toolDefinitions?: number;
  user?: number;
  replies?: number;
  unknown?: number;
  results?: Record<string, number>;
  unusedTools?: Record<string, number>;
}

export type Facts = FieldsOf<
  DataOf<"any"> &
    DataOf<"workflow"> &
    DataOf<"loop"> &
    DataOf<"agent"> &
    DataOf<"chat"> &
    DataOf<"tool"> &
    DataOf<"step">,
  {
    /** A list or an object here is unparsed; see shared/json.js. */
    input?: unknown;
    output?: unknown;
    events?: { name: string; at: number; attributes?: Record<string, unknown> }[];
    budget?: Record<string, number>;
    signals?: Record<string, string[]>;
    inputSplit?: InputSplit;
    warnings?: Record<string, string>;
    scores?: Scores;
    promptDelta?: (Message | Pointer)[];
    reply?: Message[];
    newMessages?: number[];
    nestedTotals?: Totals;
  }
>;

export interface ReportNode {
  id: string;
  name: string;
  kind: Kind;
  startedAt: number;
  endedAt?: number;
  durationMs?: number;
  error?: string;
  data: Record<string, unknown>;
  children: ReportNode[];
  parentId?: string;
  runId?: string;
}

export interface Step {
  /** Its place in pre-order. */
  index: number;
  /** The index after its last descendant. */
  end: number;
  id: string;
  name: string;
  kind: Kind;
  node: ReportNode;
  /** The node's `data`, less any attribute that has the name of another kind's field. */
  data: Facts;
  parent: Step | undefined;
  /** The nearest agent, workflow or tool above. */
  caller: Step | undefined;
  /** It is, or is inside, a failed attempt that was tried again. */
  attempt: boolean;
  failed: boolean;
  /** The tools that this chat asked for, and those whose results it was given. */
  asked?: Step[];
  answered?: Step[];
}

export interface Run {
  id: string;
  root: Step;
  steps: Step[];
  byId: Map<string, Step>;
  start: number;
  end: number;
  plumbing: number;
  ours: Record<string, Set<string>>;
  /** The report.json that it was parsed from, unless that came in blocks. */
  text?: string;
  /** Fill in the content of a large run's step. False if the browser has not read that far yet. */
  load(step: Step): boolean;
}

export interface TreeRow {
  step: Step;
  position: number;
  depth: number;
  parent: TreeRow | undefined;
  /** Its number among its siblings, from 1, and how many children it has. */
  nth: number;
  children: number;
  open: boolean;
  /** The positions of its last child, and of its last child that leads to an error. */
  lastChild?: number;
  lastErrorChild?: number;
}

export interface RunState {
  view: string;
  query: string;
  kinds: string[];
  errorsOnly: boolean;
  plumbing: boolean;
  /** The step that the reader chose. Until there is one, the run's focus is selected. */
  picked?: string;
  /** The focus of a live run at the time when the reader turned to something. It stays selected. */
  kept?: string;
  folded: Set<string>;
  /** At phone width: whether the detail pane is open. */
  sheet: boolean;
  follow: boolean;
  /** The keys of the first and last entries that the transcript shows. */
  entryRange?: string[];
}

export interface View {
  element: HTMLElement;
  /** With `reveal`, scroll to the selected step. */
  render(reveal: boolean, place?: Place): void;
}

/** Where the reader is in a scroller. */
export interface Place {
  /** The element that is being read, and how far down the window it is. */
  key: string | undefined;
  y: number;
  /** Whether the reader picked it, or selected text in it. */
  isPinned: boolean;
  /** The scroll, for when there is no such element. */
  left: number;
  top: number;
}

export interface Row extends Omit<Totals, "signals" | "focus"> {
  id: string;
  revision: number;
  name: string;
  startedAt: number;
  durationMs: number;
  outcome: string;
  firstMessage?: string;
  error?: string;
  replayOf?: string;
  wentLive?: boolean;
  sessionId?: string;
  service?: string;
  models?: string[];
  signals?: Record<string, number>;
  meta?: Record<string, unknown>;
  /** Other values of each meta, set deeper in the run. */
  moreMeta?: Record<string, unknown[]>;
  scores?: Scores;
  format?: string;
  tools?: string[];
  focus?: { id: string; kind: string; name: string };
}
export type SortKey = (row: Row) => number | string | undefined;
/** The heading of a session's runs, with their sums. */
export interface Group extends Row {
  /** Those that pass the filter, of how many `turns`. */
  runs: Row[];
  turns: number;
}

export interface Filter {
  q: string;
  status: string;
  signal: string;
  time: string;
  sort: string;
  group: string;
  tab: string;
  /** Diff: the picked runs. */
  a: string;
  b: string;
  session: string;
  /** The options of Statistics, and then of Compare. */
  by: string;
  against: string;
  variant: string;
  case: string;
  baseline: string;
  lower: string;
  margin: string;
}

/** Where the server found the words in a run's content. Empty if its row has them. */
export interface ContentMatch {
  step?: string;
  line?: string;
}

export interface Bar {
  values: (number | undefined)[];
  label: () => string;
  current?: boolean;
  flagged?: boolean;
  pick?: () => void;
}
