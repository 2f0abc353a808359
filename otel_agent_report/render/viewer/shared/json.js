// JSON whose long integers keep their digits.

const LONG_INTEGER = /(?:^|[:,[\s])-?\d{16}/;

/** @param {string} _key @param {unknown} value @param {{ source: string }} [context] */
function keepDigits(_key, value, context) {
  const rounded = Number.isInteger(value) && !Number.isSafeInteger(value);
  return rounded && context && JSON.rawJSON ? JSON.rawJSON(context.source) : value;
}

/** A reviver is slow, so only text that may need one gets it. @param {string} text @returns {any} */
export const parseExact = (text) => JSON.parse(text, LONG_INTEGER.test(text) ? keepDigits : undefined);

/** @param {unknown} value @returns {value is Record<string, unknown>} */
export const isContainer = (value) => typeof value === "object" && value !== null && !JSON.isRawJSON?.(value);

/** Text as it is, and anything else as JSON. @param {unknown} value */
export const asText = (value, indent = 0) =>
  typeof value === "string" ? value : (JSON.stringify(value, null, indent) ?? "");

/** The list or object that a text spells, or else the value itself. @param {unknown} value @returns {unknown} */
export function unwrapped(value) {
  if (typeof value !== "string" || !/^\s*[[{]/.test(value)) return value;
  try {
    return parseExact(value);
  } catch {
    return value;
  }
}

/** The first name or value that matches. @param {unknown} value @param {RegExp} pattern @returns {string | undefined} */
export function findIn(value, pattern) {
  if (!isContainer(value)) {
    const text = asText(value);
    return pattern.test(text) ? text : undefined;
  }
  const named = !Array.isArray(value);
  for (const key in value) {
    const found = named && pattern.test(key) ? `${key}: ${asText(value[key])}` : findIn(value[key], pattern);
    if (found) return found;
  }
}
