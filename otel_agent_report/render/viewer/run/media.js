// Images and documents, whether they are a part of a message or stand anywhere inside a tool's result.
/** @import { Child } from "../types.js" */
import { el } from "../shared/dom.js";
import { dotted, plural } from "../shared/format.js";

/** @typedef {{ type: string, content?: string, bytes?: number }} Media */

/** How each kind starts in base64. Never SVG, which can hold a script. */
const RASTER_STARTS = {
  iVBORw0KGg: "image/png",
  "/9j/": "image/jpeg",
  R0lGOD: "image/gif",
  UklGR: "image/webp",
};
const MAY_HOLD_MEDIA = /iVBORw0KGg|9j\\?\/|R0lGOD|UklGR|text\\?\//;
const DATA_URL = /^data:([\w+./-]+)[^,]*;base64,/;
const TYPE_NAME = /^(mime|media|content)_?type$/i;
const CONTENT_NAME = /^(data|content|text|blob|base64)$/;
const BASE64 = /^[\w+/\r\n]+={0,2}\s*$/;

/** @param {string} content */
const rasterType = (content) =>
  Object.entries(RASTER_STARTS).find(([start]) => content.startsWith(start))?.[1];

/**
 * A document comes as text or in base64.
 * @param {string} content
 */
function documentText(content) {
  if (!BASE64.test(content)) return content;
  try {
    const bytes = Uint8Array.from(atob(content), (byte) => byte.charCodeAt(0));
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    return content;
  }
}

/**
 * Every provider has its own shape for these. An image is known by its first bytes, and a text document by the
 * media type beside it.
 * @param {string} text JSON, or else one string @returns {Media[]}
 */
export function mediaIn(text, isJson = true) {
  if (!MAY_HOLD_MEDIA.test(text)) return [];
  /** @type {Media[]} */
  const found = [];
  /** @this {Record<string, unknown>} @param {string} name @param {unknown} value */
  function note(name, value) {
    if (typeof value !== "string") return value;
    const [prefix = "", inUrl] = DATA_URL.exec(value) ?? [];
    const content = value.slice(prefix.length);
    const beside =
      CONTENT_NAME.test(name) && Object.entries(this).find(([each]) => TYPE_NAME.test(each))?.[1];
    const type = rasterType(content) ?? String(inUrl ?? beside);
    if (rasterType(content)) found.push({ type, content });
    else if (type.startsWith("text/")) found.push({ type, content: documentText(content) });
    return value;
  }
  if (isJson) JSON.parse(text, note);
  else note.call({}, "", text);
  return found;
}

/** @param {Media} media @param {(text: string) => Child} textView */
export function mediaView({ type, content = "", bytes }, textView) {
  const about = dotted(type, bytes !== undefined && plural(bytes, "byte"));
  const raster = BASE64.test(content) && rasterType(content);
  const shown = raster
    ? el("img", { src: `data:${raster};base64,${content}`, alt: about })
    : type.startsWith("text/") && content && textView(content);
  return el("figure.media", shown, el("figcaption.muted", about, !shown && " (not shown)"));
}
