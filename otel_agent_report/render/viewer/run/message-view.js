// Messages and their parts, for the detail pane and the transcript.
/** @import { App, Child, Message, Part, Pointer, Step } from "../types.js" */
import { el } from "../shared/dom.js";
import { dotted, oneLine, plural } from "../shared/format.js";
import { asText } from "../shared/json.js";
import { kindIcon, stepBadges, stepLink } from "./labels.js";
import {
  messageCount,
  messagePreview,
  resolveMessages,
  responseOf,
  textOf,
  toolFor,
  withResponses,
} from "./messages.js";
import { copyButton, foldable, holdsMatch, paged, textBlock, valueView } from "./values.js";

const RASTER = /^image\/(png|jpeg|gif|webp)$/;
const ROLE_TONES = new Map([
  ["user", "agent"],
  ["assistant", "chat"],
  ["tool", "tool"],
]);

/**
 * @param {App} app @param {string} key @param {Part} part
 * @param {Step | undefined} asker the chat whose calls these are @returns {Child}
 */
export function partView(app, key, part, asker) {
  const { type, content, mime_type = "" } = part;
  if (type === "text" || type === "reasoning") {
    if (content === undefined) return el("div", "muted", `The instrumentation withheld the ${type}.`);
    if (type === "text") return valueView(key, content);
    const summary = [el("b", "", "Reasoning"), el("span", "clip peek", oneLine(asText(content)))];
    return foldable(key, summary, () => textBlock(key, asText(content)), true, "reasoning");
  }
  if (type === "tool_call" || type === "tool_call_response") {
    const isCall = type === "tool_call";
    const tool = toolFor(app.run, asker, part);
    const value = isCall ? part.arguments : responseOf(app.run, part);
    const name = stepLink(app, tool, el("b", "", part.name ?? tool?.name ?? "a tool"));
    const verb = el("span", "muted", isCall ? "Calls" : "Result of");
    const head = el("div", "line", kindIcon(tool ?? { kind: "tool" }), verb, name, tool && stepBadges(tool));
    return el("div", "call", head, value !== undefined && valueView(key, value, "text code"));
  }
  if (type !== "blob") return valueView(key, part);
  const about = dotted(
    mime_type || part.modality || "Binary data",
    part.bytes !== undefined && plural(part.bytes, "byte"),
  );
  const isImage = typeof content === "string" && RASTER.test(mime_type) && /^[\w+/=\s]+$/.test(content);
  const image = isImage && el("img", { src: `data:${mime_type};base64,${content}`, alt: about });
  return el("figure", "", image, el("figcaption", "muted", about, !isImage && " (not shown)"));
}

/**
 * @param {App} app @param {string} key @param {Message} message @param {Step | undefined} asker
 * @param {boolean} open
 */
export function messageView(app, key, message, asker, open) {
  const { role, parts } = message;
  const onlyText = parts.every((part) => part.type === "text");
  const copy = copyButton(
    () => (onlyText ? textOf([message]) : withResponses(app.run, [message])[0]),
    "Copy message",
  );
  const summary = [el("b", "role", role), el("span", "clip peek", messagePreview(app.run, message)), copy];
  const build = () => paged(key, parts, (part, at) => partView(app, `${key}/${at}`, part, asker));
  return foldable(
    key,
    summary,
    build,
    open || holdsMatch(parts),
    `message ${ROLE_TONES.get(role) ?? "neutral"}`,
  );
}

/** @param {App} app @param {string} key @param {(Message | Pointer)[]} history */
export function historyView(app, key, history) {
  const summary = [
    el("h3", "", "Earlier history"),
    el("span", "muted", plural(messageCount(history), "message")),
  ];
  const build = () =>
    paged(key, resolveMessages(app.run, history), (message, at) =>
      messageView(app, `${key}/${at}`, message, undefined, false),
    );
  const open = holdsMatch(history.map((item) => "parts" in item && item.parts));
  return history.length > 0 && foldable(key, summary, build, open, "part");
}
