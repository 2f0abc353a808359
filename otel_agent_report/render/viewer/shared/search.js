// What a search finds in a trace's text. serve/search.py has the same; tests/pages/searches.json holds the two equal.
import { literalPattern, oneLine } from "./format.js";
import { withoutEscapes } from "./json.js";

// What may stand between two words of JSON text: white space and quotes, escaped or not.
const FILLER = String.raw`[\s"]|\\+["nrt]`;
const APOSTROPHES = "'‘’";
const EXCERPT_LEAD_CHARS = 16;

/**
 * The character, or any escape that JSON may have in its place, up to four levels deep.
 * @param {string} character
 */
function spellings(character) {
  if (/^[\w.-]$/.test(character)) return literalPattern(character).source;
  const forms = APOSTROPHES.includes(character)
    ? [...APOSTROPHES]
    : [character, character.toLowerCase(), character.toUpperCase()];
  /** @param {string} form */
  const escaped = (form) =>
    form.replace(/[^]/g, (unit) => `\\\\{1,8}u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
  // JSON doubles a backslash, and may put one before a slash.
  /** @param {string} form */
  const plain = (form) => ({ "\\": "\\\\+", "/": "\\\\{0,8}/" })[form] ?? literalPattern(form).source;
  return `(?:${[...new Set(forms)].flatMap((form) => [plain(form), escaped(form)]).join("|")})`;
}

/**
 * Finds the query's words in order, in either case, whether it is typed as the page shows a value, as JSON,
 * in quotes, or on one line where the text has several.
 * @param {string} query
 */
export function searchPattern(query) {
  let source = "";
  let followsWord = false;
  for (const [, gap, sign, word] of query.matchAll(/([\s"]*)(?:([:,[\]{}])|([^\s":,[\]{}]+))/g)) {
    if (source) source += followsWord && word && gap ? `(?::|${FILLER})+` : `(?:${FILLER})*`;
    source += sign ? literalPattern(sign).source : [...word.replace(/\\+/g, "\\")].map(spellings).join("");
    followsWord = !!word;
  }
  return source ? new RegExp(source, "i") : literalPattern(query);
}

/**
 * A line of `text` that starts just before the match, so that a narrow cell shows it.
 * @param {string} text @param {RegExp} pattern
 */
export function excerpt(text, pattern) {
  const readable = withoutEscapes(text);
  const start = Math.max(readable.search(pattern) - EXCERPT_LEAD_CHARS, 0);
  return (start ? "…" : "") + oneLine(readable.slice(start), 200);
}
