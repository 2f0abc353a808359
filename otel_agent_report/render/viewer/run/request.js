// A model call rebuilt as a request: to Responses, to Anthropic's Messages, or else to Chat Completions.
/** @import { Message, Part, Run, Step } from "../types.js" */
import { asText, containerJson, jsonOf, membersOf, unparsed } from "../shared/json.js";
import { partsOf, payloadOf, promptOf } from "./messages.js";
import { loadedStep } from "./steps.js";

/**
 * @typedef {Record<string, any>} Json
 * @typedef {{ messages: Message[], tools: Json[], forms: Json, options: Json }} Recorded
 */

const OWN_PARTS = ["text", "tool_call", "tool_call_response", "blob", "uri", "file"];
const NOT_STORED = "text or data that was not stored";
/** @type {Record<string, [string, (recorded: Recorded) => Json]>} */
const APIS = {
  chat_completions: ["Chat Completions", completionsBody],
  responses: ["Responses", responsesBody],
  messages: ["Messages", anthropicBody],
};

/**
 * The tools that a chat was offered. Their schemas stay unparsed.
 * @param {Run} run @param {Step} chat @returns {Json[]}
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
 * The request's body, the name of its API, and what it lacks of the request that was sent.
 * @param {Run} run @param {Step} chat
 */
export function requestOf(run, chat) {
  const { model, requestModel = model, provider, parameters = {}, promptFields } = chat.data;
  const { api = provider === "anthropic" ? "messages" : "" } = chat.data; // Earlier reports have none.
  const [name, bodyOf] = APIS[api] ?? APIS.chat_completions;
  const lacks = /** @type {Set<string>} */ (new Set());
  if (!promptFields) lacks.add("any parameter or tool that the instrumentation did not record");
  const [messages, tools] = [messagesToSend(run, chat, lacks), toolsOffered(run, chat)];
  const { tool_choice, parallel_tool_calls, ...withoutTools } = parameters;
  // The APIs refuse settings for tools in a request that has none.
  const options = promptFields ? {} : tools.length ? parameters : withoutTools;
  const rest = bodyOf({ messages, tools, forms: promptFields ?? {}, options });
  const body = { model: requestModel, ...rest, ...(promptFields && parameters) };
  const json = jsonOf(body);
  if (!requestModel) lacks.add("the model");
  if (parameters.previous_response_id || parameters.conversation)
    lacks.add("the earlier messages, which the provider holds");
  if (json.includes("[redacted]")) lacks.add("masked secrets");
  if (/\[(cut|withheld): |__REDACTED__/.test(json)) lacks.add(NOT_STORED);
  return { body, api: name, lacks: [...lacks] };
}

/**
 * The prompt with its cache markers, and with an id for every call and result. Adds to `lacks`.
 * @param {Run} run @param {Step} chat @param {Set<string>} lacks @returns {Message[]}
 */
function messagesToSend(run, chat, lacks) {
  const messages = promptOf(run, chat);
  for (const { message, part, value } of chat.data.cacheControl ?? []) {
    const { parts = [] } = messages[message] ?? {};
    if (parts[part]) parts[part] = { ...parts[part], cache_control: value };
  }
  const counts = { tool_call: 0, tool_call_response: 0 };
  /** @param {Part} part @returns {Part[]} */
  function toSend(part) {
    const { type, content, mime_type, modality } = part;
    if (type === "reasoning") {
      lacks.add("the model's reasoning");
      return [];
    }
    if (type === "tool_call" || type === "tool_call_response") {
      if (payloadOf(part) === undefined) lacks.add(NOT_STORED);
      return [{ ...part, id: part.id ?? `call_${++counts[type]}` }];
    }
    const isHeld = OWN_PARTS.includes(type) ? (content ?? part.uri ?? part.file_id) : chat.data.promptFields;
    if (isHeld !== undefined) return [part];
    lacks.add(type === "text" ? NOT_STORED : "files and other parts that were not stored");
    return [{ type: "text", content: `[${mime_type ?? modality ?? type}: not recorded]` }];
  }
  return messages.map((message) => ({ ...message, parts: message.parts.flatMap(toSend) }));
}

/** @param {Part} part */
const isImage = ({ modality, mime_type = "" }) => modality === "image" || mime_type.startsWith("image/");

/**
 * A text document is stored as text, and an image in base64.
 * @param {Part} part
 */
function addressOf({ uri, mime_type = "", content }) {
  if (content === undefined) return uri;
  const bytes = mime_type.startsWith("text/") && new TextEncoder().encode(asText(content));
  const data = bytes ? btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join("")) : content;
  return `data:${mime_type};base64,${data}`;
}

/**
 * One text with no marker is sent as a string.
 * @param {Json[]} blocks
 */
const contentOf = (blocks) =>
  blocks.length === 1 && "text" in blocks[0] && !blocks[0].cache_control ? blocks[0].text : blocks;

/**
 * A tool's result, as the text or the content blocks that were sent.
 * @param {Part} part
 */
const resultToSend = (part) =>
  !part.sentAs && /^\[\{.*?"type":"(input_)?(text|image|file|document)"/.test(jsonOf(part.response))
    ? part.response
    : (payloadOf(part) ?? "");

/** @param {Json[]} items */
const orAbsent = (items) => (items.length ? items : undefined);

/**
 * Whether the call is to a tool that takes free text.
 * @param {Json[]} tools @param {Part | undefined} call
 */
const isCustom = (tools, call) => tools.some(({ type, name }) => type === "custom" && name === call?.name);

/** @param {Json[]} tools @param {Part} call */
const callOf = (tools, call) =>
  isCustom(tools, call)
    ? { type: "custom", custom: { name: call.name, input: payloadOf(call) } }
    : { type: "function", function: { name: call.name, arguments: payloadOf(call) ?? "{}" } };

/** @param {Recorded} recorded */
function completionsBody({ messages, tools, options }) {
  /** @param {Message} message */
  function messagesOf({ role, sentRole, name, parts }) {
    const [calls, results, blocks] = /** @type {Json[][]} */ ([[], [], []]);
    for (const part of parts) {
      const { type, id, cache_control, detail, file_id, filename } = part;
      if (type === "tool_call") calls.push({ id, ...callOf(tools, part) });
      else if (type === "tool_call_response")
        results.push({ role: "tool", tool_call_id: id, content: resultToSend(part), cache_control });
      else if (type === "text") blocks.push({ type, text: asText(part.content), cache_control });
      else if (!OWN_PARTS.includes(type)) blocks.push(part);
      else if (isImage(part))
        blocks.push({ type: "image_url", image_url: { url: addressOf(part), detail }, cache_control });
      else
        blocks.push({ type: "file", file: { file_id, filename, file_data: addressOf(part) }, cache_control });
    }
    if (results.length && !blocks.length && !calls.length) return results;
    const content = blocks.length ? contentOf(blocks) : calls.length ? null : "";
    const sender = sentRole ?? (role === "tool" ? "user" : role);
    return [...results, { role: sender, name, content, tool_calls: orAbsent(calls) }];
  }
  const offered = tools.map(({ type = "function", cache_control, ...tool }) => ({
    type,
    [type]: tool,
    cache_control,
  }));
  return { ...options, messages: messages.flatMap(messagesOf), tools: orAbsent(offered) };
}

/** @param {Recorded} recorded */
function responsesBody({ messages, tools, forms, options }) {
  const calls = partsOf(messages, "tool_call");
  /** @param {Part} part @param {string} role */
  function blockOf(part, role) {
    const { type, uri, file_id, filename, detail } = part;
    if (type === "text")
      return { type: role === "assistant" ? "output_text" : "input_text", text: asText(part.content) };
    if (isImage(part)) return { type: "input_image", image_url: addressOf(part), file_id, detail };
    return { type: "input_file", file_id, filename, [uri ? "file_url" : "file_data"]: addressOf(part) };
  }
  /** @param {Part} part */
  function itemOf(part) {
    const { type, id: call_id } = part;
    if (!OWN_PARTS.includes(type)) return part;
    const call = type === "tool_call" ? part : calls.find(({ id }) => id === call_id);
    const kind = isCustom(tools, call) ? "custom_tool" : "function";
    if (call === part) {
      const stated = callOf(tools, part);
      return { type: `${kind}_call`, call_id, ...(stated.custom ?? stated.function) };
    }
    return { type: `${kind}_call_output`, call_id, output: resultToSend(part) };
  }
  const isItem = (/** @type {Part} */ { type }) => type.startsWith("tool_call") || !OWN_PARTS.includes(type);
  /** @type {Json[]} */
  const items = messages.flatMap(({ role, sentRole = role, parts }) => {
    const blocks = parts.filter((part) => !isItem(part)).map((part) => blockOf(part, role));
    const message = blocks.length ? [{ role: sentRole, content: contentOf(blocks) }] : [];
    return [...message, ...parts.filter(isItem).map(itemOf)];
  });
  // Where the body was not recorded, a leading system message was most likely the instructions.
  const hasInstructions = (forms.instructions || !forms.input) && items[0]?.role === "system";
  const instructions = hasInstructions ? items.shift()?.content : undefined;
  const {
    max_tokens,
    max_completion_tokens,
    reasoning_effort,
    response_format: format,
    verbosity,
    ...others
  } = options;
  // A built-in tool has no name of its own.
  const offered = tools.map(({ type = "function", name, ...tool }) => ({
    type,
    ...(name !== type && { name }),
    ...tool,
  }));
  return {
    max_output_tokens: max_tokens ?? max_completion_tokens,
    reasoning: reasoning_effort && { effort: reasoning_effort },
    text: (format || verbosity) && {
      verbosity,
      format: format && { type: format.type, ...format.json_schema },
    },
    ...others,
    instructions,
    input: forms.input === "text" ? items[0]?.content : items,
    tools: orAbsent(offered),
  };
}

/** @param {Part} part */
function anthropicBlock(part) {
  const { type, id, name, is_error, mime_type: media_type, uri, file_id, content: data } = part;
  if (type === "text") return { type, text: asText(data) };
  if (type === "tool_call") {
    const json = containerJson(payloadOf(part)) && jsonOf(part.arguments);
    return { type: "tool_use", id, name, input: unparsed(json?.[0] === "{" ? json : "{}") };
  }
  if (type === "tool_call_response")
    return { type: "tool_result", tool_use_id: id, content: resultToSend(part), is_error };
  if (!OWN_PARTS.includes(type)) return part;
  const held = { type: media_type?.startsWith("text/") ? "text" : "base64", media_type, data };
  const source = uri ? { type: "url", url: uri } : file_id ? { type: "file", file_id } : held;
  return { type: isImage(part) ? "image" : "document", source, title: part.title };
}

/** @param {Recorded} recorded */
function anthropicBody({ messages, tools, forms, options }) {
  /** @type {Json[]} */
  const system = [];
  /** @type {{ role: string, content: Json[] }[]} */
  const turns = [];
  let followsResult = false;
  for (const { role, parts } of messages) {
    // Anthropic refuses empty text.
    const blocks = parts
      .filter(({ content }) => content !== "")
      .map((part) => ({ ...anthropicBlock(part), cache_control: part.cache_control }));
    if (role === "system" && !turns.length) system.push(...blocks);
    // The results of one reply's calls must share a message.
    else if (role === "tool" && followsResult) turns[turns.length - 1].content.push(...blocks);
    else if (blocks.length) turns.push({ role: role === "tool" ? "user" : role, content: blocks });
    followsResult = role === "tool" && turns.length > 0;
  }
  const { stop, reasoning_effort: effort, response_format: format, ...others } = options;
  const schema = format?.json_schema?.schema;
  return {
    stop_sequences: stop && [stop].flat(),
    output_config: (effort || schema) && { effort, format: schema && { type: "json_schema", schema } },
    ...others,
    system: orAbsent(system) && (forms.system === "list" ? system : contentOf(system)),
    messages: turns.map(({ role, content }) => ({ role, content: contentOf(content) })),
    tools: orAbsent(tools.map(({ parameters, ...tool }) => ({ ...tool, input_schema: parameters }))),
  };
}
