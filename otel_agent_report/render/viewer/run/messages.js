// A chat's prompt, put together from its pointers, and what in it is new.
/** @import { Message, Part, Pointer, Run, Step } from "../types.js" */
import { oneLine } from "../shared/format.js";
import { asText, isContainer, unwrapped } from "../shared/json.js";
import { loadedStep } from "./steps.js";

/** @param {Message | Pointer} item @returns {item is Message} */
export const isMessage = (item) => "role" in item;

/** @param {Message[] | undefined} messages @param {string} type */
export const partsOf = (messages, type) =>
  (messages ?? []).flatMap(({ parts }) => parts.filter((part) => part.type === type));

/** @param {Message[] | undefined} messages */
export const textOf = (messages) =>
  partsOf(messages, "text")
    .map((part) => asText(part.content))
    .join("\n");

/** @param {(Message | Pointer)[]} items */
export const messageCount = (items) =>
  items.reduce((count, item) => count + (isMessage(item) ? 1 : item.count), 0);

/**
 * Fill in the pointers, however long their chain.
 * @param {Run} run @param {(Message | Pointer)[]} items
 */
export function resolveMessages(run, items) {
  /** @type {Message[]} */
  const messages = [];
  const stack = items.toReversed();
  for (let item; (item = stack.pop());) {
    if (isMessage(item)) {
      messages.push(item);
      continue;
    }
    const { promptDelta = [], reply = [] } = loadedStep(run, item.from)?.data ?? {};
    const source = [...promptDelta, ...reply];
    let end = messageCount(source);
    for (const inner of source.reverse()) {
      const start = end - messageCount([inner]);
      const first = Math.max(start, item.start);
      const count = Math.min(end, item.start + item.count) - first;
      if (count > 0)
        stack.push(
          isMessage(inner) ? inner : { from: inner.from, start: inner.start + first - start, count },
        );
      end = start;
    }
  }
  return messages;
}

/**
 * Agents that start side by side from one request share messages, but no conversation.
 * @param {Run} run @param {Step} chat
 */
export function previousChat(run, chat) {
  const previous = loadedStep(run, chat.data.continues);
  const hadEnded = (previous?.node.endedAt ?? Infinity) <= chat.node.startedAt + 1;
  return hadEnded || previous?.owner?.name === chat.owner?.name ? previous : undefined;
}

/**
 * History is what an earlier chat held, the last reply resent in another shape, and the turns before this run.
 * @param {Run} run @param {Step} chat
 */
export function splitPrompt(run, chat) {
  const { promptDelta = [] } = chat.data;
  const previous = previousChat(run, chat);
  // A conversation that starts here has all its messages to show, but a system prompt that was seen before.
  const delta = previous
    ? promptDelta
    : promptDelta.flatMap((item) => {
        const messages = resolveMessages(run, [item]);
        return messages.every(({ role }) => role === "system") ? item : messages;
      });
  const lastAnswer = previous
    ? -1
    : delta.slice(0, -1).findLastIndex((item) => isMessage(item) && item.role === "assistant");
  /** @type {Message[]} */
  const fresh = [];
  /** @type {(Message | Pointer)[]} */
  const history = [];
  delta.forEach((item, at) => {
    const old =
      !isMessage(item) || (item.role !== "system" && at <= lastAnswer) || isEcho(item, previous?.data.reply);
    (old ? history : fresh).push(/** @type {Message} */ (item));
  });
  return { fresh, history, carriedIn: lastAnswer >= 0 };
}

/** @param {Message} message @param {Message[] | undefined} reply */
function isEcho({ role, parts }, reply) {
  if (role !== "assistant" || !reply) return false;
  const words = (/** @type {string} */ text) => text.replace(/\s+/g, "");
  return parts.every((part) => {
    if (part.type === "tool_call") return partsOf(reply, "tool_call").some((call) => isSameCall(call, part));
    return (
      part.type === "reasoning" ||
      (part.type === "text" && words(textOf(reply)).includes(words(asText(part.content))))
    );
  });
}

/** @param {{ id?: string, name?: string }} one @param {{ id?: string, name?: string }} other */
const isSameCall = (one, other) => (one.id && other.id ? one.id === other.id : one.name === other.name);

/**
 * The step that ran a call which `chat` made, or that gave a response to it.
 * @param {Run} run @param {Step | undefined} chat @param {Part} part
 */
export function toolFor(run, chat, part) {
  if (part.responseFrom) return loadedStep(run, part.responseFrom);
  const asked = (chat?.asked ?? []).filter((tool) => run.load(tool));
  const fitting = asked.filter((tool) => isSameCall({ id: tool.data.callId, name: tool.name }, part));
  return fitting.find((tool) => asText(tool.data.input) === asText(part.arguments)) ?? fitting[0];
}

/** @param {Run} run @param {Part} part */
export const responseOf = (run, part) =>
  part.responseFrom ? loadedStep(run, part.responseFrom)?.data.output : part.response;

/**
 * The messages as they were sent, for copying.
 * @param {Run} run @param {Message[]} messages
 */
export const withResponses = (run, messages) =>
  messages.map((message) => ({
    ...message,
    parts: message.parts.map((part) =>
      part.responseFrom ? { ...part, responseFrom: undefined, response: responseOf(run, part) } : part,
    ),
  }));

/**
 * A value on one line, with no braces or quotes at its top level.
 * @param {unknown} raw
 */
export function valuePreview(raw) {
  const value = unwrapped(raw);
  if (!isContainer(value) || Array.isArray(value)) return oneLine(asText(value));
  const entries = Object.entries(value).slice(0, 12);
  return oneLine(entries.map(([key, each]) => `${key}: ${oneLine(asText(each))}`).join(", "));
}

/** @param {Run} run @param {Message} message */
export function messagePreview(run, { parts }) {
  const previews = parts.slice(0, 8).map((part) => {
    if (part.type === "tool_call") return `→ ${part.name}(${valuePreview(part.arguments)})`;
    if (part.type === "tool_call_response") return valuePreview(responseOf(run, part));
    return part.type === "text" ? oneLine(asText(part.content)) : `[${part.modality ?? part.type}]`;
  });
  return oneLine(previews.join(" "));
}

/**
 * What a row says after the name: a tool's arguments, a chat's decision.
 * @param {Step} step
 */
export function stepPreview({ kind, data, node, asked }) {
  if (node.error !== undefined && !data.errorFrom) return oneLine(node.error);
  if (kind === "chat") {
    const calls = partsOf(data.reply, "tool_call");
    const names = (calls.length ? calls : (asked ?? [])).map((call) => call.name);
    return oneLine(names.length ? `→ ${names.join(", ")}` : textOf(data.reply));
  }
  if (data.iterations !== undefined) {
    return `${data.iterations}${data.maxIterations ? ` of ${data.maxIterations}` : ""} iterations`;
  }
  if (data.gap) return "This span never arrived";
  return kind === "tool" || typeof data.input === "string"
    ? valuePreview(data.input)
    : oneLine(data.firstMessage ?? "");
}
