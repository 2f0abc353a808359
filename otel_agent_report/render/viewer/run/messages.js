// A chat's prompt and reply, put together from the report's pointers.
/** @import { Facts, Message, Part, Pointer, Run, Step } from "../types.js" */
import { oneLine, plural, whole } from "../shared/format.js";
import { asText, containerJson, membersOf, shownText, withoutEscapes } from "../shared/json.js";
import { loadedStep } from "./steps.js";

const LONG_VALUE_CHARS = 80;
const PREVIEWED_CHARS = 4000;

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
 * The whole prompt, or only its messages at these indexes. Each result has its value, and its tool if it is new.
 * @param {Run} run @param {Step} chat @param {number[]} [indexes] @returns {Message[]}
 */
export function promptOf(run, chat, indexes) {
  const items = indexes?.map((start) => ({ from: chat.id, start, count: 1 })) ?? chat.data.promptDelta ?? [];
  const tools = new Map(chat.answered?.map((tool) => [run.load(tool) && String(tool.data.answerAt), tool]));
  return resolveMessages(run, items).map((message, at) => ({
    ...message,
    parts: message.parts.map((part, number) => {
      if (part.type !== "tool_call_response") return part;
      const response = part.responseFrom ? loadedStep(run, part.responseFrom)?.data.output : part.response;
      return { ...part, response, tool: tools.get(`${indexes?.[at] ?? at},${number}`) };
    }),
  }));
}

/**
 * The messages of the prompt that are not new.
 * @param {Run} run @param {Step} chat
 */
export function historyOf(run, chat) {
  const isNew = new Set(chat.data.newMessages);
  return promptOf(run, chat).filter((_, index) => !isNew.has(index));
}

/**
 * The reply, in which each call has the tool that ran it.
 * @param {Run} run @param {Step} chat @returns {Message[]}
 */
export function replyOf(run, chat) {
  const tools = new Map(chat.asked?.map((tool) => [run.load(tool) && tool.data.callAt, tool]));
  let calls = 0;
  return (chat.data.reply ?? []).map((message) => ({
    ...message,
    parts: message.parts.map((part) =>
      part.type === "tool_call" ? { ...part, tool: tools.get(calls++) } : part,
    ),
  }));
}

/**
 * The call as the model wrote it, and the result as the model got it.
 * @param {Run} run @param {Step} tool @returns {{ call?: Part, answer?: Part }}
 */
export function exchangeOf(run, { data }) {
  const [asker, listener] = [loadedStep(run, data.askedBy), loadedStep(run, data.answeredIn)];
  const [index = 0, number = 0] = data.answerAt ?? [];
  return {
    call: partsOf(asker?.data.reply, "tool_call")[data.callAt ?? -1],
    answer: listener && promptOf(run, listener, [index])[0]?.parts[number],
  };
}

/**
 * A call's arguments or a tool's result, as the text that was sent.
 * @param {Part | undefined} part
 */
export function payloadOf(part) {
  const value = part?.type === "tool_call" ? part.arguments : part?.response;
  return value === undefined ? undefined : asText(value, part?.sentAs);
}

/**
 * A tool's own result, as the text that it returned.
 * @param {Step} tool
 */
export const resultOf = ({ data: { output, outputSentAs } }) =>
  outputSentAs && output !== undefined ? asText(output, outputSentAs) : output;

/**
 * What the search looks through.
 * @param {Message} message
 */
export const textsOf = ({ name, parts }) => [
  name,
  ...parts.flatMap((part) =>
    part.type === "blob" && !part.mime_type?.startsWith("text/")
      ? []
      : [part.content, part.name, part.arguments, part.response, payloadIfOdd(part)],
  ),
];

/** @param {Part} part */
const payloadIfOdd = ({ sentAs = "" }) => (/^[[{]/.test(sentAs) ? sentAs : undefined);

/** @param {string} text */
const readableLine = (text) => oneLine(withoutEscapes(text.slice(0, PREVIEWED_CHARS)));

/**
 * A value on one line, with no braces or quotes at its outermost level.
 * @param {unknown} value
 */
export function valuePreview(value) {
  const json = containerJson(value);
  if (json?.[0] !== "{") return readableLine(asText(value));
  // A long value, such as a file's content, would push the path beside it out of sight.
  const isLong = (/** @type {string[]} */ [, each]) => Number(each.length > LONG_VALUE_CHARS);
  const members = membersOf(json)
    .slice(0, 12)
    .sort((one, other) => isLong(one) - isLong(other));
  return oneLine(members.map(([name, each]) => `${name}: ${readableLine(shownText(each))}`).join(", "));
}

/** @param {Message} message */
export function messagePreview({ parts }) {
  const previews = parts.slice(0, 8).map((part) => {
    if (part.type === "tool_call") return `→ ${part.name}(${valuePreview(payloadOf(part))})`;
    if (part.type === "tool_call_response") return valuePreview(payloadOf(part));
    return part.type === "text" ? oneLine(asText(part.content)) : `[${part.modality ?? part.type}]`;
  });
  return oneLine(previews.join(" "));
}

/** @param {Facts} loop */
export const iterationsOf = ({ iterations = 0, maxIterations }) =>
  maxIterations
    ? `${whole(iterations)} of ${plural(maxIterations, "iteration")}`
    : plural(iterations, "iteration");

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
  if (data.iterations !== undefined) return iterationsOf(data);
  if (data.gap) return "This span never arrived";
  return kind === "tool" || typeof data.input === "string"
    ? valuePreview(data.input)
    : oneLine(data.firstMessage ?? "");
}
