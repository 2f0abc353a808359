// The filter as the flags of a command. The served tabs send the same flags as their query.
/** @import { Filter } from "../types.js" */
import { parseQuery, signalName } from "./query.js";
import { PERIODS, timeRange } from "./runs.js";

/** A call has these too, so where calls are selected, the run's own figure needs `run.` before it. */
const CALL_FIGURE = /^(?=(duration_ms|cost_usd|(input_|output_|cached_)?tokens)[!=<>])/;

/**
 * `--since`, `--until` and `--where`, as pairs of a name and a value.
 * @param {Filter} filter @param {boolean} ofCalls whether the command selects calls, and not runs
 */
export function selectionFlags({ q, status, signal, time }, ofCalls) {
  const where = parseQuery(q).conditions.map((each) => (ofCalls ? each.replace(CALL_FIGURE, "run.") : each));
  // Values of one field are alternatives, and the buttons must narrow what was typed.
  const apart = (/** @type {string} */ field) =>
    where.some((each) => each.startsWith(`${field}=`)) ? `run.${field}` : field;
  const outcomes = status ? status.split(".").map((outcome) => `${apart("outcome")}=${outcome}`) : [];
  where.push(...outcomes, ...(signal ? [`${apart("signals")}=${signalName(signal)}`] : []));
  const ends = Object.hasOwn(PERIODS, time)
    ? [time]
    : timeRange(time, 0)
        .filter(Number.isFinite)
        .map((ms) => new Date(ms).toISOString().replace(".000", ""));
  return [...ends.map((end, at) => [at ? "until" : "since", end]), ...where.map((each) => ["where", each])];
}

/**
 * Double quotes suit every shell, unless the text has a character that is special inside them.
 * @param {string} word
 */
function shellWord(word) {
  if (/^[\w./:=@+-]+$/.test(word)) return word;
  return /["$`\\!]/.test(word) ? `'${word.replaceAll("'", String.raw`'\''`)}'` : `"${word}"`;
}

/** @param {string[]} words @param {string[][]} flags */
export function commandLine(words, flags) {
  const flagWords = flags.flatMap(([name, value]) =>
    value.startsWith("-") ? `--${name}=${value}` : [`--${name}`, value],
  );
  return ["otel-agent-report", ...words, ...flagWords].map(shellWord).join(" ");
}
