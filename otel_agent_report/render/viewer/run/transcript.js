// The run as a conversation: the order of its entries, and what each call adds to it.
/** @import { Message, Run, Step } from "../types.js" */
import { historyOf, promptOf, replyOf } from "./messages.js";
import { isModelCall, loadedStep } from "./steps.js";

/** @typedef {{ step: Step, depth: number, phase: "whole" | "start" | "end" }} Entry */

/**
 * A tool with calls inside has one entry before them and one after. If a run resumes with a tool that an
 * earlier run asked for, the chat that reads its result is split around it in the same way.
 * @param {Step[]} steps in pre-order
 */
export function transcriptEntries(steps) {
  /** @type {Entry[]} */
  const entries = [];
  /**
   * The tools that we are inside.
   * @type {Entry[]}
   */
  const inside = [];
  /** @type {Set<Step>} */
  const begun = new Set();
  /** @type {Map<Step, Step>} */
  const resumedBy = new Map();
  for (const chat of steps)
    for (const tool of chat.answered ?? []) if (!tool.data.askedBy) resumedBy.set(tool, chat);
  /** How many tools are above each step. */
  const depths = new Uint32Array(steps.length);
  /** @param {number} depth */
  function leaveTo(depth) {
    for (const entry of inside.splice(depth).reverse()) {
      if (entries.at(-1) === entry) entry.phase = "whole";
      else entries.push({ ...entry, phase: "end" });
    }
  }
  for (const step of steps) {
    const { parent, kind, data } = step;
    const depth = (depths[step.index] = parent ? depths[parent.index] + +(parent.kind === "tool") : 0);
    leaveTo(depth);
    const ownError =
      step.failed &&
      !data.errorFrom &&
      !(data.plumbing && step.caller?.kind === "tool" && step.caller.failed);
    if (!(kind === "tool" || kind === "retrieval" || isModelCall(step) || data.handoff || ownError)) continue;
    const chat = resumedBy.get(step);
    if (chat && chat.index > step.index && !begun.has(chat)) {
      begun.add(chat);
      entries.push({ step: chat, depth, phase: "start" });
    }
    /** @type {Entry} */
    const entry = { step, depth, phase: kind === "tool" ? "start" : begun.has(step) ? "end" : "whole" };
    entries.push(entry);
    if (kind === "tool") inside.push(entry);
  }
  leaveTo(0);
  return entries;
}

/**
 * Leave out calls and results that have an entry of their own.
 * @param {Message[]} messages
 */
const withoutTools = (messages) =>
  messages
    .map((message) => ({ ...message, parts: message.parts.filter((part) => !part.tool) }))
    .filter(({ parts }) => parts.length);

/**
 * What a chat adds to the conversation. `hasHistory`: it starts from messages that come from elsewhere.
 * @param {Run} run @param {Step} chat
 */
export function spokenIn(run, chat) {
  const { newMessages = [], continues, requestIn } = chat.data;
  const request = loadedStep(run, requestIn)?.data.input;
  /** @type {Message[]} */
  const heard = request
    ? [{ role: "user", parts: [{ type: "text", content: request }] }]
    : withoutTools(promptOf(run, chat, newMessages));
  const hasHistory = !continues && historyOf(run, chat).some(({ role }) => role !== "system");
  return { heard, hasHistory, said: withoutTools(replyOf(run, chat)) };
}
