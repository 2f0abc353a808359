// A model call as a request that can be sent again, to OpenAI's Chat Completions or Anthropic's Messages.
/** @import { Message, Part, Run, Step } from "../types.js" */
import { asText, containerJson, jsonOf, membersOf, unparsed } from "../shared/json.js";
import { payloadOf, promptOf } from "./messages.js";
import { loadedStep } from "./steps.js";

// Anthropic requires a limit.
const DEFAULT_MAX_TOKENS = 4096;
const ANTHROPIC_CHOICES = new Map([
  ["auto", "auto"],
  ["none", "none"],
  ["required", "any"],
]);

/**
 * The tools that a chat was offered. Their schemas stay unparsed.
 * @param {Run} run @param {Step} chat @returns {Record<string, any>[]}
 */
export function toolsOffered(run, { data }) {
  const definitions = data.toolDefinitions ?? loadedStep(run, data.toolDefinitionsFrom)?.data.toolDefinitions;
  return membersOf(jsonOf(definitions ?? [])).map(([, json]) =>
    Object.fromEntries(
      membersOf(json).map(([name, each]) => [name, each[0] === "{" ? unparsed(each) : JSON.parse(each)]),
    ),
  );
}

/**
 * The prompt with its cache markers, without reasoning, and with an id for every call and result.
 * @param {Run} run @param {Step} chat @param {boolean} withMarkers
 */
function messagesToSend(run, chat, withMarkers) {
  const messages = promptOf(run, chat);
  for (const { message, part, value } of (withMarkers && chat.data.cacheControl) || []) {
    const { parts = [] } = messages[message] ?? {};
    if (parts[part]) parts[part] = { ...parts[part], cache_control: value };
  }
  const counts = { tool_call: 0, tool_call_response: 0 };
  /** @param {Part} part */
  const withId = (part) =>
    (part.type === "tool_call" || part.type === "tool_call_response") && !part.id
      ? { ...part, id: `call_${++counts[part.type]}` }
      : part;
  return messages.map((message) => ({
    ...message,
    parts: message.parts.filter(({ type }) => type !== "reasoning").map(withId),
  }));
}

/**
 * A text block, which also stands in for what the trace does not hold.
 * @param {Part} part
 */
function textBlockOf({ type, content, mime_type, modality }) {
  const isHeld = content !== undefined && type !== "blob";
  return {
    type: "text",
    text: isHeld ? asText(content) : `[${mime_type ?? modality ?? type}: not recorded]`,
  };
}

/**
 * One text with no marker is sent as a string.
 * @param {Record<string, any>[]} blocks
 */
const contentOf = (blocks) =>
  blocks.length === 1 && blocks[0].type === "text" && !blocks[0].cache_control ? blocks[0].text : blocks;

/** @param {Part} part */
const isImage = ({ type, content, modality, mime_type = "" }) =>
  (type === "uri" || (type === "blob" && !!content)) &&
  (modality === "image" || mime_type.startsWith("image/"));

/** @param {Message} message */
function openAiMessages({ role, sentRole, name, parts }) {
  const [calls, results, blocks] = /** @type {Record<string, any>[][]} */ ([[], [], []]);
  for (const part of parts) {
    const { type, id, cache_control, detail } = part;
    const url = part.uri ?? `data:${part.mime_type};base64,${part.content}`;
    if (type === "tool_call")
      calls.push({ id, type: "function", function: { name: part.name, arguments: payloadOf(part) ?? "{}" } });
    else if (type === "tool_call_response")
      results.push({ role: "tool", tool_call_id: id, content: payloadOf(part) ?? "", cache_control });
    else if (isImage(part)) blocks.push({ type: "image_url", image_url: { url, detail }, cache_control });
    else blocks.push({ ...textBlockOf(part), cache_control });
  }
  if (results.length && !blocks.length && !calls.length) return results;
  const content = blocks.length ? contentOf(blocks) : calls.length ? null : "";
  const sender = sentRole ?? (role === "tool" ? "user" : role);
  return [...results, { role: sender, name, content, tool_calls: calls.length ? calls : undefined }];
}

/**
 * The name of the tool that a `tool_choice` forces, in any API's form.
 * @param {any} choice
 */
const forcedTool = (choice) => choice?.function?.name ?? choice?.name;

/** @param {Run} run @param {Step} chat */
export function openAiRequest(run, chat) {
  const { model, provider = "", parameters = {} } = chat.data;
  const { top_k, thinking, tool_choice: choice, parallel_tool_calls, ...settings } = parameters;
  const named = [...ANTHROPIC_CHOICES].find(([, type]) => type === choice?.type)?.[0];
  const name = forcedTool(choice);
  const tool_choice = name ? { type: "function", function: { name } } : (named ?? choice);
  const tools = toolsOffered(run, chat).map(({ cache_control, ...tool }) => ({
    type: "function",
    function: tool,
  }));
  return {
    model,
    ...settings,
    // Gateways take cache markers in this form too, but OpenAI has none.
    messages: messagesToSend(run, chat, provider !== "anthropic").flatMap(openAiMessages),
    // Both APIs refuse settings for tools in a request that has none.
    ...(tools.length > 0 && { tools, tool_choice, parallel_tool_calls }),
  };
}

/** @param {Part} part */
function anthropicBlock(part) {
  const { type, id, name, is_error, mime_type, uri } = part;
  const json =
    containerJson(payloadOf(part)) && jsonOf(type === "tool_call" ? part.arguments : part.response);
  if (type === "tool_call")
    return { type: "tool_use", id, name, input: unparsed(json?.[0] === "{" ? json : "{}") };
  if (type === "tool_call_response") {
    const isBlocks = !part.sentAs && /^\[\{"type":"(text|image)"/.test(json ?? "");
    return {
      type: "tool_result",
      tool_use_id: id,
      content: isBlocks ? part.response : payloadOf(part),
      is_error,
    };
  }
  const source = uri
    ? { type: "url", url: uri }
    : { type: "base64", media_type: mime_type, data: part.content };
  return isImage(part) ? { type: "image", source } : textBlockOf(part);
}

/** @param {Run} run @param {Step} chat */
export function anthropicRequest(run, chat) {
  const parameters = chat.data.parameters ?? {};
  const { temperature, top_p, top_k, thinking, stop, tool_choice: choice } = parameters;
  /** @type {object[]} */
  const system = [];
  /** @type {{ role: string, content: object[] }[]} */
  const turns = [];
  let followsResult = false;
  for (const { role, parts } of messagesToSend(run, chat, true)) {
    // Anthropic refuses empty text.
    const blocks = parts
      .filter(({ content }) => content !== "")
      .map((part) => ({ ...anthropicBlock(part), cache_control: part.cache_control }));
    if (role === "system") system.push(...blocks);
    // The results of one reply's calls must share a message.
    else if (role === "tool" && followsResult) turns[turns.length - 1].content.push(...blocks);
    else if (blocks.length) turns.push({ role: role === "assistant" ? role : "user", content: blocks });
    followsResult = role === "tool" && turns.length > 0;
  }
  const tools = toolsOffered(run, chat).map(({ parameters = { type: "object" }, ...tool }) => ({
    ...tool,
    input_schema: parameters,
  }));
  const [name, type] = [forcedTool(choice), ANTHROPIC_CHOICES.get(choice)];
  const tool_choice = name ? { type: "tool", name } : type ? { type } : choice;
  return {
    model: chat.data.model,
    max_tokens: parameters.max_tokens ?? parameters.max_completion_tokens ?? DEFAULT_MAX_TOKENS,
    ...{ temperature, top_p, top_k, thinking, stop_sequences: stop && [stop].flat() },
    system: system.length ? contentOf(system) : undefined,
    messages: turns.map(({ role, content }) => ({ role, content: contentOf(content) })),
    ...(tools.length > 0 && { tools, tool_choice }),
  };
}
