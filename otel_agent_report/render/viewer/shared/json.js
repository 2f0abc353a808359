// JSON that keeps its text. JSON.parse would turn 10.0 into 10, round long integers and reorder numeric keys.

/** The only key of an object that stands for unparsed JSON. */
const SOURCE = "\0json";
// Inside a string these quotes would be escaped, so only real keys match.
const CONTENT_KEY = /[{,]"(?:input|output|arguments|response|toolDefinitions)":(?=[[{])/g;
const LONG_INTEGER = /[:,[]-?(?:9\d{15}|\d{17})/;
const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|\{\}|\[\]|[[\]{},:]/g;

/**
 * The position after the value that starts at `at`, in valid JSON.
 * @param {string} json @param {number} at
 */
function valueEnd(json, at) {
  let depth = 0;
  do {
    const character = json[at++];
    if (character === "[" || character === "{") depth++;
    else if (character === "]" || character === "}") depth--;
    else if (character === '"') {
      for (let escaped = true; escaped;) {
        at = json.indexOf('"', at) + 1;
        escaped = false;
        for (let before = at - 2; json[before] === "\\"; before--) escaped = !escaped;
      }
    }
  } while (depth > 0 || !",:]} \t\r\n".includes(json[at] ?? ","));
  return at;
}

/**
 * The name and JSON of each member of an object or a list, in the order of the text.
 * @param {string} json @returns {[string, string][]}
 */
export function membersOf(json) {
  /** @type {string[]} */
  const pieces = [];
  const next = /[^\s,:]/g;
  next.lastIndex = 1;
  for (let found; (found = next.exec(json)) && !"]}".includes(found[0]);) {
    pieces.push(json.slice(found.index, (next.lastIndex = valueEnd(json, found.index))));
  }
  if (json[0] === "[") return pieces.map((piece, at) => [String(at), piece]);
  return pieces.flatMap((piece, at) => (at % 2 ? [[JSON.parse(pieces[at - 1]), piece]] : []));
}

/**
 * A value that `jsonOf` writes as exactly this text.
 * @param {string} json
 */
export const unparsed = (json) => ({ [SOURCE]: json });

/** @param {any} value */
export const isUnparsed = (value) => typeof value?.[SOURCE] === "string";

/** @param {string} _key @param {unknown} value @param {{ source: string }} [context] */
const keepDigits = (_key, value, context) =>
  typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER && context
    ? unparsed(context.source)
    : value;

/**
 * Parse what Python embedded, leaving a trace's content and long integers unparsed.
 * @param {string} json @returns {any}
 */
export function parseExact(json) {
  let [rewritten, copied] = ["", 0];
  for (CONTENT_KEY.lastIndex = 0; CONTENT_KEY.test(json);) {
    const start = CONTENT_KEY.lastIndex;
    const end = (CONTENT_KEY.lastIndex = valueEnd(json, start));
    // The page escapes "<", which the trace did not.
    const content = json.slice(start, end).replace(/\\(?:\\|u003c)/g, (escape) => (escape[2] ? "<" : escape));
    rewritten += json.slice(copied, start) + JSON.stringify(unparsed(content));
    copied = end;
  }
  rewritten += json.slice(copied);
  // A reviver is slow, so only text that may need one gets it.
  return JSON.parse(rewritten, LONG_INTEGER.test(rewritten) ? keepDigits : undefined);
}

/** @param {any} value @returns {string} */
export function jsonOf(value) {
  if (typeof value !== "object" || value === null) return JSON.stringify(value) ?? "null";
  if (isUnparsed(value)) return value[SOURCE];
  if (Array.isArray(value)) return `[${value.map(jsonOf)}]`;
  const members = Object.entries(value).filter(([, each]) => each !== undefined);
  return `{${members.map(([name, each]) => `${JSON.stringify(name)}:${jsonOf(each)}`)}}`;
}

/**
 * Text as it is, and anything else as JSON. With a part's `sentAs`, the text that was sent.
 * model/json_text.py has the same layouts; tests/pages/layouts.json holds the two equal.
 * @param {unknown} value @param {string} [sentAs]
 */
export function asText(value, sentAs) {
  if (!sentAs) return typeof value === "string" ? value : value === undefined ? "" : jsonOf(value);
  if (/^[[{"]/.test(sentAs)) return sentAs;
  const [spacing, ...flags] = sentAs.split(" ");
  const indent = " ".repeat(Number(spacing.slice("indent".length)) || 0);
  let depth = 0;
  const newLine = (change = 0) => (indent ? `\n${indent.repeat((depth += change))}` : "");
  /** @param {string} token */
  function spaced(token) {
    if (token === "[" || token === "{") return token + newLine(1);
    if (token === "]" || token === "}") return newLine(-1) + token;
    return token === ":" ? ": " : token === "," ? `,${newLine() || " "}` : token;
  }
  let text = spacing === "compact" ? jsonOf(value) : jsonOf(value).replace(TOKEN, spaced);
  if (flags.includes("ascii"))
    text = text.replace(/[^\0-~]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
  return flags.includes("newline") ? `${text}\n` : text;
}

/**
 * For previews: JSON text with the letters that its \u escapes stand for.
 * @param {string} text
 */
export const withoutEscapes = (text) =>
  text.replace(/\\{1,8}u([\da-f]{4})/gi, (_, code) => String.fromCharCode(parseInt(code, 16)));

/**
 * A string's own text, and the JSON of anything else.
 * @param {string} json @returns {string}
 */
export const textIn = (json) => (json[0] === '"' ? JSON.parse(json) : json);

/**
 * As `textIn`, but a string that would pass for a number, an object or other JSON keeps its quotes.
 * @param {string} json
 */
export function shownText(json) {
  const text = textIn(json);
  const isAmbiguous = /^(|true|false|null|-?(0|[1-9]\d*)(\.\d+)?)$/.test(text) || containerJson(text);
  return json[0] === '"' && isAmbiguous ? `"${text}"` : text;
}

/**
 * The JSON of a list or an object, also of one that a text spells.
 * @param {unknown} value
 */
export function containerJson(value) {
  const text = asText(value).trim();
  if (!/^[[{]/.test(text)) return;
  try {
    if (typeof value === "string") JSON.parse(value);
    return text;
  } catch {
    return;
  }
}

/**
 * The text of the first of these values that matches.
 * @param {unknown[]} values @param {RegExp} pattern
 */
export function findIn(values, pattern) {
  for (const value of values) {
    const text = asText(value);
    if (pattern.test(text)) return text;
  }
}
