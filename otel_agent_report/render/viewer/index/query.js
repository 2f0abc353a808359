// The search box's language: words and "phrases", and the conditions of the commands' `--where`.
// analysis/records/selection.py defines the conditions; tests/filter_cases.json holds the two equal.
/** @import { ContentMatch, Row } from "../types.js" */
import { literalPattern } from "../shared/format.js";
import { asText, findIn } from "../shared/json.js";
import { settings } from "../shared/settings.js";

/** From the worst. */
export const OUTCOMES = "failed interrupted incomplete running paused cancelled recovered ok".split(" ");

const QUOTED = String.raw`"(?:\\.|[^"\\])*"`;
const OPERATOR = "(?:!=|==?|[<>]=?)";
const TERM = new RegExp(
  String.raw`(?:(${QUOTED}|[^\s"=!<>]+)(${OPERATOR}|\s+${OPERATOR}\s+)(${QUOTED}?|\S*))|${QUOTED}?|\S+`,
  "g",
);
const NUMBER = /^-?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i;

/** @type {Record<string, (one: number, other: number) => boolean>} */
const COMPARISONS = {
  "<": (one, other) => one < other,
  "<=": (one, other) => one <= other,
  ">": (one, other) => one > other,
  ">=": (one, other) => one >= other,
};

/** A row has only the first 200 characters of these. */
const PREVIEWED_FIELD = /^(run\.)?(request|answer|first_message)$/;

/** The name that users type for a signal. @param {string} key @returns {string} */
export const signalName = (key) => own(settings.signals, key)?.[3] ?? key;

/** @type {Record<string, (row: Row) => unknown>} */
const DERIVED_FIELDS = {
  ts: (row) => new Date(row.startedAt).toISOString(),
  day: (row) => new Date(row.startedAt).toISOString().slice(0, 10),
  hour: (row) => `${new Date(row.startedAt).toISOString().slice(0, 13)}:00Z`,
  model: (row) => row.models,
  signals: (row) => Object.keys(row.signals ?? {}).map(signalName),
};

/** @param {Record<string, any> | undefined} values @param {string} name */
const own = (values, name) => (values && Object.hasOwn(values, name) ? values[name] : undefined);

/** The commands know these of each call. The index has only runs. @param {string} field */
const isOfCalls = (field) => field !== "model" && settings.filterFields.ofCall.includes(field);

/** @param {string} field @returns {((row: any) => unknown) | undefined} nothing for a score or a meta */
function builtInReader(field) {
  const name = field.replace(/^run\./, "");
  const [key, signal] = [
    own(settings.filterFields.ofRun, name),
    own(settings.filterFields.signalCounts, name),
  ];
  if (signal) return (row) => row.signals?.[signal] ?? 0;
  return key ? (row) => row[key] : own(DERIVED_FIELDS, name);
}

/** @param {string} field @returns {(row: Row) => unknown} */
function readerOf(field) {
  if (field.startsWith("score.")) return (row) => own(row.scores, field.slice("score.".length));
  const name = field.replace(/^meta\./, "");
  return builtInReader(field) ?? ((row) => metaValues(row, name));
}

/**
 * The run's own value of a meta, and those that its steps set.
 * @param {Row} row @param {string} name @returns {unknown[]}
 */
export const metaValues = (row, name) =>
  [own(row.meta, name), own(row.moreMeta, name)].flat(2).filter((value) => value !== undefined);

/**
 * The term that selects one value of a field.
 * @param {string} field @param {string} value
 */
export function termFor(field, value) {
  const quoted = (/** @type {string} */ text) => (/^[^\s"=!<>]+$/.test(text) ? text : JSON.stringify(text));
  return `${quoted(field)}=${quoted(value)}`;
}

/** @param {string} name */
export const metaField = (name) =>
  builtInReader(name) || isOfCalls(name) || /^(meta|score)\./.test(name) ? `meta.${name}` : name;

/** @param {string} term */
function unquoted(term) {
  try {
    return term.startsWith('"') ? String(JSON.parse(term)) : term;
  } catch {
    return term.replaceAll('"', "");
  }
}

/**
 * Whether `text` fits a pattern in which only `*` is special. A regular expression could take exponential time.
 * @param {string} text @param {string} pattern
 */
function fits(text, pattern) {
  const [first, ...pieces] = pattern.split("*");
  const last = pieces.pop();
  if (last === undefined) return text === pattern;
  let at = first.length;
  for (const piece of pieces) {
    if ((at = text.indexOf(piece, at)) < 0) return false;
    at += piece.length;
  }
  return text.startsWith(first) && text.slice(at).endsWith(last);
}

/** @param {unknown} value @param {string} operator @param {string} wanted @returns {boolean} */
function matches(value, operator, wanted) {
  if (Array.isArray(value) && value.length) return value.some((item) => matches(item, operator, wanted));
  if (value === undefined || value === null || Array.isArray(value)) return wanted === "";
  const text = asText(value);
  if (operator in COMPARISONS) {
    const number = typeof value === "boolean" ? +value : NUMBER.test(text) ? Number(text) : NaN;
    return COMPARISONS[operator](number, Number(wanted));
  }
  if (typeof value === "boolean")
    return (value ? /^(pass|yes)$/i : /^(fail|no)$/i).test(wanted) || fits(text, wanted.toLowerCase());
  return (typeof value === "number" && NUMBER.test(wanted) && value === Number(wanted)) || fits(text, wanted);
}

/** @param {string} words */
function textTest(words) {
  const pattern = literalPattern(words);
  return (/** @type {Row} */ row) => {
    const { firstMessage, name, error, sessionId, service, models = [], meta = {}, moreMeta = {} } = row;
    // A short word of hex digits would match some id or other.
    if (words.length > 5 && row.id.startsWith(words)) return true;
    const lists = [models, ...Object.entries(meta), Object.values(moreMeta)];
    return findIn([firstMessage, name, error, sessionId, service, ...lists.flat()], pattern);
  };
}

/** @param {string} field @param {string} operator @param {string} value */
function problemWith(field, operator, value) {
  if (operator in COMPARISONS && !NUMBER.test(value))
    return `${operator} takes a number, as in cost_usd${operator}0.5.`;
  if (field === "outcome" && !OUTCOMES.some((outcome) => fits(outcome, value)))
    return `An outcome is one of ${OUTCOMES.join(", ")}.`;
  const signals = Object.keys(settings.signals).map(signalName);
  if (field === "signals" && value && !signals.some((signal) => fits(signal, value)))
    return `A signal is one of ${signals.join(", ")}.`;
}

/**
 * A warning for a condition that the rows cannot answer, as when its field is misspelt.
 * @param {string} query @param {Row[]} rows
 */
export function fieldWarning(query, rows) {
  for (const field of rows.length ? parseQuery(query, {}).fields : []) {
    if (field === "tools" && rows.some((row) => !row.tools))
      return "Runs of an earlier release are left out until you run rebuild, which lists their tools.";
    const read = readerOf(field);
    const isCut = (/** @type {Row} */ row) => asText(read(row)).endsWith("…");
    if (!settings.live && PREVIEWED_FIELD.test(field) && rows.some(isCut))
      return `This file holds only the first 200 characters of ${field}. For all of it, use serve, or the list command.`;
    if (!builtInReader(field) && !isOfCalls(field) && rows.every((row) => matches(read(row), "=", "")))
      return `No run has the field ${field}.`;
  }
}

/**
 * `conditions` are as `--where` takes them. With a `problem`, the query selects nothing.
 * @param {string} query
 * @param {Record<string, ContentMatch>} [found] from the server: the runs that have the `words` and meet `forServer`
 */
export function parseQuery(query, found) {
  /** @type {((row: Row) => unknown)[]} */
  const tests = [];
  const [conditions, fields, forServer, words] = /** @type {string[][]} */ ([[], [], [], []]);
  const isFound = (/** @type {Row} */ row) => found?.[row.id];
  /** @type {Map<string, string[]>} */
  const alternatives = new Map();
  let problem;
  for (const [term, left, sign, right] of query.matchAll(TERM)) {
    if (!left) {
      if (/^!?=./.test(term)) problem ??= "A condition starts with its field, as in tenant=acme.";
      const word = unquoted(term);
      const inRow = textTest(word);
      if (word) words.push(word);
      tests.push((row) => isFound(row) || inRow(row));
      continue;
    }
    const [field, operator, typed] = [unquoted(left), sign.trim().replace("==", "="), unquoted(right)];
    const value = field === "signals" ? signalName(typed) : typed;
    fields.push(field);
    const [read, values] = [readerOf(field), [value]];
    conditions.push(field + operator + value);
    problem ??= problemWith(field, operator, value);
    const signal = Object.keys(settings.signals).find((key) => signalName(key) === field);
    if (signal && !found && operator + value === "=*" && isOfCalls(field)) {
      tests.push((row) => row.signals?.[signal]);
      continue;
    }
    if (field === "tools") tests.push((row) => row.tools || !row.toolCalls); // An earlier release lists none.
    if (isOfCalls(field) || (found && PREVIEWED_FIELD.test(field))) {
      if (!found)
        problem ??= `${field} belongs to a run's calls, which this file does not hold. Use serve, or the list command.`;
      forServer.push(field + operator + value);
      tests.push(isFound);
      continue;
    }
    if (operator === "=" && alternatives.get(field)?.push(value)) continue;
    if (operator === "=") alternatives.set(field, values);
    tests.push((row) => values.some((each) => matches(read(row), operator, each)) !== (operator === "!="));
  }
  return { tests: problem ? [() => false] : tests, conditions, fields, forServer, words, problem };
}
