// JSON whose long integers keep their digits.

/** @param {any} value @returns {boolean} */
function holdsRounded(value) {
  if (typeof value !== "object")
    return typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER;
  if (Array.isArray(value)) return value.some(holdsRounded);
  for (const key in value) if (holdsRounded(value[key])) return true;
  return false;
}

/** @param {string} _key @param {unknown} value @param {{ source: string }} [context] */
const keepDigits = (_key, value, context) =>
  typeof value === "number" && holdsRounded(value) && context && JSON.rawJSON
    ? JSON.rawJSON(context.source)
    : value;

/**
 * A reviver is slow, so only text that needs one is read again with it.
 * @param {string} text @returns {any}
 */
export function parseExact(text) {
  const value = JSON.parse(text);
  return holdsRounded(value) ? JSON.parse(text, keepDigits) : value;
}

/** @param {unknown} value @returns {value is Record<string, unknown>} */
export const isContainer = (value) => typeof value === "object" && value !== null && !JSON.isRawJSON?.(value);

/**
 * Text as it is, and anything else as JSON.
 * @param {unknown} value
 */
export const asText = (value, indent = 0) =>
  typeof value === "string" ? value : (JSON.stringify(value, null, indent) ?? "");

/**
 * The list or object that a text spells, or else the value itself.
 * @param {unknown} value @returns {unknown}
 */
export function unwrapped(value) {
  if (typeof value !== "string" || !/^\s*[[{]/.test(value)) return value;
  try {
    return parseExact(value);
  } catch {
    return value;
  }
}

/**
 * The first name or value that matches.
 * @param {unknown} value @param {RegExp} pattern @returns {string | undefined}
 */
export function findIn(value, pattern) {
  if (value === undefined) return;
  if (!isContainer(value)) {
    const text = asText(value);
    return pattern.test(text) ? text : undefined;
  }
  if (Array.isArray(value)) {
    for (const item of value) {
      const found = findIn(item, pattern);
      if (found) return found;
    }
    return;
  }
  for (const key in value) {
    const found = pattern.test(key) ? `${key}: ${asText(value[key])}` : findIn(value[key], pattern);
    if (found) return found;
  }
}
