// The run as a conversation: the order of its entries, and what each call adds to it.
/** @import { Message, Run, Step } from "../types.js" */
import { previousChat, splitPrompt, toolFor } from "./messages.js";
import { isModelCall } from "./steps.js";

/** @typedef {{ step: Step, depth: number, phase: "whole" | "start" | "end" }} Entry */

/**
 * A tool with calls inside has an entry before them and one after.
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
      step.failed && !data.errorFrom && !(data.plumbing && step.owner?.kind === "tool" && step.owner.failed);
    if (!(kind === "tool" || isModelCall(step) || data.handoff || ownError)) continue;
    /** @type {Entry} */
    const entry = { step, depth, phase: kind === "tool" ? "start" : "whole" };
    entries.push(entry);
    if (kind === "tool") inside.push(entry);
  }
  leaveTo(0);
  return entries;
}

/**
 * A chat's new messages and reply, less what the entries of its tools already say.
 * @param {Run} run @param {Step} chat
 */
export function spokenIn(run, chat) {
  const { fresh, history, carriedIn } = splitPrompt(run, chat);
  const previous = previousChat(run, chat);
  /**
   * @param {Message[]} messages @param {string} type @param {(part: Message["parts"][0]) => unknown} isShown
   */
  const without = (messages, type, isShown) =>
    messages
      .map(({ role, parts }) => ({
        role,
        parts: parts.filter((part) => part.type !== type || !isShown(part)),
      }))
      .filter(({ parts }) => parts.length);
  return {
    earlier: carriedIn ? history : [],
    heard: without(fresh, "tool_call_response", (part) => {
      const tool = toolFor(run, previous, part);
      return tool && (tool.data.output !== undefined || tool.failed);
    }),
    said: without(
      chat.data.reply ?? [],
      "tool_call",
      (part) => toolFor(run, chat, part)?.data.input !== undefined,
    ),
  };
}
