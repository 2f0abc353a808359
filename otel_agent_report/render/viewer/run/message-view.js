// Messages and their parts, for the detail pane and the transcript.
/** @import { Child, Message, Part, Step } from "../types.js" */
import { el } from "../shared/dom.js";
import { oneLine, plural } from "../shared/format.js";
import { asText } from "../shared/json.js";
import { app } from "./app.js";
import { highlighted, kindIcon, stepBadges, stepLink } from "./labels.js";
import { mediaView } from "./media.js";
import { historyOf, isMessage, messageCount, messagePreview, payloadOf, textsOf } from "./messages.js";
import { copyButton, foldable, holdsMatch, paged, textBlock, valueView } from "./values.js";

const ROLE_TONES = new Map([
  ["user", "agent"],
  ["assistant", "chat"],
  ["tool", "tool"],
]);

/** @param {Message} message */
export const isFoundMessage = (message) => !!app.pattern && textsOf(message).some((text) => holdsMatch(text));

/** @param {string} key @param {Part} part @returns {Child} */
export function partView(key, part) {
  const { type, content, tool, bytes, mime_type = "" } = part;
  if (type === "text" || type === "reasoning") {
    if (content === undefined) return el("div.muted", `The instrumentation withheld the ${type}.`);
    if (type === "text") return valueView(key, content);
    const summary = [el("b", "Reasoning"), el("span.clip.peek", oneLine(asText(content)))];
    return foldable(key, summary, () => textBlock(key, asText(content)), true, "reasoning");
  }
  if (type === "tool_call" || type === "tool_call_response") {
    const payload = payloadOf(part);
    const name = stepLink(tool?.id, el("b", highlighted(part.name ?? tool?.name ?? "a tool")));
    const verb = el("span.muted", type === "tool_call" ? "Calls" : "Result of");
    const badges = [
      tool && stepBadges(tool),
      part.is_error && !tool?.failed && el("span.pill.error", "error"),
    ];
    const head = el("div.line", kindIcon(tool ?? { kind: "tool" }), verb, name, badges);
    return el("div.call", head, payload !== undefined && valueView(key, payload, "text code"));
  }
  if (type !== "blob") return valueView(key, part);
  const media = { type: mime_type || part.modality || "Binary data", content: asText(content), bytes };
  return mediaView(media, (text) => textBlock(key, text));
}

/**
 * A message's text, or else the whole of it.
 * @param {Message} message
 */
function copyOf(message) {
  const texts = message.parts.map((part) => (part.type === "text" ? asText(part.content) : payloadOf(part)));
  if (texts.length === 1 ? texts[0] : message.parts.every(({ type }) => type === "text"))
    return texts.join("\n");
  return { ...message, parts: message.parts.map(({ tool, responseFrom, sentAs, ...part }) => part) };
}

/**
 * @param {string} key @param {Message} message @param {boolean} open
 * @param {string} [recipient] the agent or judge that it went to
 */
export function messageView(key, message, open, recipient) {
  const { role, sentRole, name, parts } = message;
  const summary = [
    el("b.role", sentRole ?? role),
    name && el("span.clip.sender", highlighted(name)),
    recipient && (role === "system" || role === "user") && el("span.clip.recipient", `to ${recipient}`),
    el("span.clip.peek", messagePreview(message)),
    copyButton(() => copyOf(message), "Copy message"),
  ];
  const isFound = (/** @type {Part} */ part) => isFoundMessage({ role, parts: [part] });
  const build = () => paged(key, parts, (part, at) => partView(`${key}/${at}`, part), { isFound });
  const tone = ROLE_TONES.get(role) ?? "neutral";
  return foldable(key, summary, build, open || isFoundMessage(message), `message ${tone}`);
}

/** @param {string} key @param {Step} chat */
export function historyView(key, chat) {
  const { promptDelta = [], newMessages = [] } = chat.data;
  const count = messageCount(promptDelta) - newMessages.length;
  const summary = [el("h3", "Earlier history"), el("span.muted", plural(count, "message"))];
  /** @param {Message} message @param {number} at */
  const view = (message, at) => messageView(`${key}/${at}`, message, false);
  const build = () => paged(key, historyOf(app.run, chat), view, { isFound: isFoundMessage });
  // The search finds a message in the step that stores it, and not where it is resent.
  let index = 0;
  const open = promptDelta.some((item) => {
    index += messageCount([item]);
    return isMessage(item) && isFoundMessage(item) && !newMessages.includes(index - 1);
  });
  return count > 0 && foldable(key, summary, build, open, "part");
}
