// The run as a conversation: the order of its entries, and what each call adds to it.
/** @import { Message, Run, Step } from "../types.js" */
import { historyOf, promptOf, replyOf } from "./messages.js";
import { isModelCall, loadedStep } from "./steps.js";

/** @typedef {{ step: Step, depth: number, phase: "whole" | "start" | "end" }} Entry */

/** It stays the same while a live run grows around the entry. @param {Entry} entry */
export const entryKey = ({ step, phase }) => (phase === "end" ? `${step.id} end` : step.id);

/**
 * A tool with calls inside has one entry before them and one after, and any other step's own error comes after
 * what led to it. If a run resumes with a tool that an earlier run asked for, the chat that reads its result is
 * split around that tool.
 * @param {Step[]} steps in pre-order
 */
export function transcriptEntries(steps) {
  /** @type {Entry[]} */
  const entries = [];
  /**
   * The steps that we are inside, and that have an entry at their end.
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
  /** @param {number} index */
  function leaveBefore(index) {
    for (let entry; (entry = inside.at(-1)) && entry.step.end <= index; inside.pop()) {
      if (entries.at(-1) === entry) entry.phase = "whole";
      else entries.push(entry.phase === "start" ? { ...entry, phase: "end" } : entry);
    }
  }
  for (const step of steps) {
    const { parent, kind, data } = step;
    const depth = (depths[step.index] = parent ? depths[parent.index] + +(parent.kind === "tool") : 0);
    leaveBefore(step.index);
    const ownError =
      step.failed &&
      !data.errorFrom &&
      !(data.plumbing && step.caller?.kind === "tool" && step.caller.failed);
    if (!(kind === "tool" || kind === "retrieval" || isModelCall(step) || data.handoff)) {
      if (ownError) inside.push({ step, depth, phase: "whole" });
      continue;
    }
    const isSplit = kind === "tool" || (ownError && !isModelCall(step));
    const chat = resumedBy.get(step);
    if (chat && chat.index > step.index && !begun.has(chat)) {
      begun.add(chat);
      entries.push({ step: chat, depth, phase: "start" });
    }
    /** @type {Entry} */
    const entry = { step, depth, phase: isSplit ? "start" : begun.has(step) ? "end" : "whole" };
    entries.push(entry);
    if (isSplit) inside.push(entry);
  }
  leaveBefore(Infinity);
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
