// What Python embeds in the pages (see schemas/report.schema.json), and what the viewer makes of it.

export interface Settings {
  live: boolean;
  /** The label for one, the label for several, the meaning, and the name that users type. */
  signals: Record<string, [string, string, string, string]>;
  metrics: Record<string, string>;
  /** A pattern for the names of boolean scores for which true is the bad value. */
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
export type Kind = "workflow" | "loop" | "parallel" | "agent" | "chat" | "tool" | "step" | Operation;
/** In the report, these are a `step` with an `operation`. */
type Operation = "embedding" | "retrieval";

export interface Part {
  type: string;
  id?: string;
  name?: string;
  content?: unknown;
  arguments?: unknown;
  response?: unknown;
  responseFrom?: string;
  mime_type?: string;
  modality?: string;
  bytes?: number;
  uri?: string;
  detail?: string;
  file_id?: string;
  filename?: string;
  title?: string;
  is_error?: boolean;
  sentAs?: string;
  /** The viewer adds these two: the step that ran a call or gave a result, and the request's marker. */
  tool?: Step;
  cache_control?: unknown;
}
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

export interface Totals {
  chatCalls?: number;
  toolCalls?: number;
  tokens?: number;
  promptTokens?: number;
  completionTokens?: number;
  cachedTokens?: number;
  cacheWriteTokens?: number;
  reasoningTokens?: number;
  costUsd?: number;
  embeddingTokens?: number;
  costApproximate?: boolean;
  callsWithoutUsage?: number;
  callsWithoutCost?: number;
  callsRefused?: number;
  lostSpans?: number;
  state?: string;
  outcome?: string;
  /** Of a sum that the page made: one of its parts has not ended. */
  hasOpenPart?: boolean;
}

export interface InputSplit {
  system?: number;
  toolDefinitions?: number;
  user?: number;
  replies?: number;
  unknown?: number;
  results?: Record<string, number>;
  unusedTools?: Record<string, number>;
}

export interface Facts extends Totals {
  /** A list or an object here is unparsed; see shared/json.js. */
  input?: unknown;
  output?: unknown;
  meta?: Record<string, unknown>;
  notes?: string[];
  events?: { name: string; at: number; attributes?: Record<string, unknown> }[];
  errorType?: string;
  stackTrace?: string;
  errorFrom?: string;
  errorAfter?: string;
  errorInside?: boolean;
  calledBy?: string;
  nestedTotals?: Totals;
  usage?: Record<string, number>;
  retried?: boolean;
  concurrent?: boolean;
  handoff?: boolean;
  plumbing?: boolean;
  gap?: boolean;
  spanName?: string;
  mergedSpans?: string[];
  elapsedMs?: number;
  budget?: Record<string, number>;
  exceeded?: boolean;
  exceededLimits?: string[];
  focus?: string;
  lastSeenAt?: number;
  signals?: Record<string, string[]>;
  inputSplit?: InputSplit;
  warnings?: Record<string, string>;
  cacheBreak?: { previous: string };
  cycleOf?: string;
  modelMs?: number;
  toolMs?: number;
  replayOf?: string;
  sessionId?: string;
  service?: string;
  resource?: Record<string, unknown>;
  firstMessage?: string;
  wholeRequest?: string;
  lastReply?: string;
  wholeReply?: string;
  embeddingCalls?: number;
  retrievals?: number;
  scores?: Scores;
  scoreDetails?: Record<string, { comment?: string; label?: string; step?: string; cases?: number }>;
  judging?: Record<string, number>;
  evaluation?: string;
  callsOverLimit?: number;
  contentOff?: boolean;
  cutSteps?: number;
  iterations?: number;
  maxIterations?: number;
  exhausted?: boolean;
  turns?: number;
  reportedByAgent?: boolean;
  model?: string;
  provider?: string;
  responseId?: string;
  turn?: number;
  stopReason?: string;
  costSource?: string;
  attempts?: number;
  toolCallSource?: string;
  firstChunkMs?: number;
  price?: {
    row: string;
    input: number;
    output: number;
    cacheRead?: number;
    cacheWrite?: number;
    cacheWrite1h?: number;
    request?: number;
    webSearch?: number;
    source?: string;
  };
  cacheWrite1hTokens?: number;
  webSearches?: number;
  promptDelta?: (Message | Pointer)[];
  reply?: Message[];
  continues?: string;
  systemChanged?: boolean;
  trimmedMessages?: number;
  newMessages?: number[];
  requestIn?: string;
  parallelLane?: number;
  requestModel?: string;
  api?: string;
  parameters?: Record<string, any>;
  promptFields?: Record<string, string>;
  cacheControl?: { message: number; part: number; value: unknown }[];
  toolDefinitions?: unknown;
  toolDefinitionsFrom?: string;
  callId?: string;
  askedBy?: string;
  outputSentAs?: string;
  callAt?: number;
  answeredIn?: string;
  answerAt?: [number, number];
  argumentsDiffer?: boolean;
  resultDiffers?: boolean;
  repeatOf?: string;
  description?: string;
  instructions?: unknown;
}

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
  /** It or something beneath it failed. */
  onErrorPath: boolean;
  /** The tokens and cost here and beneath. */
  totals: Totals;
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
  lastChild: number;
  lastErrorChild: number;
  /** It is shown only as the way to a match. */
  context: boolean;
}

export interface RunState {
  view: string;
  query: string;
  kinds: string[];
  errorsOnly: boolean;
  plumbing: boolean;
  /** The step that the reader chose. Until there is one, the run's focus is selected. */
  picked: string | undefined;
  /** The focus of a live run at the time when the reader turned to something. It stays selected. */
  kept?: string;
  folded: Set<string>;
  /** At phone width: whether the detail pane is open. */
  sheet: boolean;
  follow: boolean;
  /** The keys of the first and last entries that the transcript shows. */
  entryRange: string[] | undefined;
}

/** What the run page's views read and call. */
export interface App {
  run: Run;
  settings: Settings;
  state: RunState;
  selected: Step;
  rows: TreeRow[];
  /** The steps that pass the search and the filters, while there are any of those. */
  matches: Set<Step> | undefined;
  searching: boolean;
  pattern: RegExp | undefined;
  /** With no id, the run's focus is selected. The details open at phone width, unless `sheet` is false. */
  select(step: { id: string | undefined }, sheet?: boolean): void;
  /** Select the step, in a way that Back undoes. */
  followLink(step: Step): void;
  /** Select the first of these after the selected one, or before it, going round. */
  selectNext(steps: Step[], backwards?: boolean): void;
  change(patch: Partial<RunState>): void;
  fold(step: Step, folded: boolean): void;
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

/** What a run's page knows of the index that led to it. */
export interface Origin {
  session: Session | undefined;
  /** Whether index.html is somebody else's. */
  otherIndexName: boolean;
  filters: string;
}

export interface Session {
  ids: string[];
  first: number;
  count: number;
}

export interface Row extends Totals {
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
