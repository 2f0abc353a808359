// The run's name and outcome, and the ways to other runs.
/** @import { Child } from "../types.js" */
import { fragmentFields, icon, outcomePill, queryOf, toggleButton } from "../shared/controls.js";
import { el } from "../shared/dom.js";
import { dotted, moment, whole } from "../shared/format.js";
import { settings } from "../shared/settings.js";
import { app, changeState } from "./app.js";

export const RUN_ID = /^[0-9a-f]{32}(-\d+)?$/;

/**
 * What the index handed over in its link, as no page can read another: its `filters`, whether it has the
 * `spare` name, and the ids of some `turns` of the session, from the `first` of `count`.
 * @returns {Record<string, string>}
 */
export function originInFragment() {
  const fields = fragmentFields();
  return Object.fromEntries(
    ["turns", "first", "count", "spare", "filters"].map((name) => [name, fields.get(name) ?? ""]),
  );
}

/** @param {Record<string, string>} origin @returns {Child} */
export function titleOf(origin) {
  const { run, state } = app;
  const { outcome = "ok", service, sessionId, signals, replayOf } = run.root.data;
  // A page that was moved out of its folder has no index beside it.
  const inFolder = location.pathname.split("/").at(-2) === run.id;
  const index =
    inFolder && (settings.live ? "../" : origin.spare ? "../agent-report-index.html" : "../index.html");
  const sessionFilter = new URLSearchParams(
    settings.live
      ? { tab: "session", session: `${sessionId}` }
      : { q: `session_id=${JSON.stringify(sessionId)}`, group: "session" },
  );
  const sessionLink = {
    href: index ? `${index}#${sessionFilter}` : undefined,
    title: "The runs of this session",
  };
  const home = origin.filters ? `${index}#${origin.filters}` : index;
  const started = dotted(moment(run.start), service);
  const following = state.follow ? "Following latest" : "Follow latest";
  const follow = () => changeState({ follow: !state.follow });
  return [
    index && [el("a.muted", { href: home }, "Runs"), el("span.muted", "/")],
    el("h1.clip", { title: run.root.name }, run.root.name),
    outcomePill(outcome, signals),
    replayOf && replayPill(replayOf, inFolder),
    el("span.muted.clip.wide", { title: new Date(run.start).toString() }, started),
    sessionId && el(index ? "a.clip.wide" : "span.clip.wide", sessionLink, `session ${sessionId}`),
    turnStepper(origin),
    el("span.grow"),
    settings.live && toggleButton(following, state.follow, follow, "Move on to each newer run"),
  ];
}

/** @param {string} original @param {boolean} inFolder */
function replayPill(original, inFolder) {
  const href = inFolder && RUN_ID.test(original) ? `../${original}/index.html` : undefined;
  const title = `Its model calls were answered from run ${original}, and cost nothing`;
  return el(href ? "a" : "span", { class: "pill neutral", href, title }, `replay of ${original.slice(0, 8)}`);
}

/** @param {Record<string, string>} origin */
function turnStepper(origin) {
  const ids = origin.turns.split(".");
  const at = ids.indexOf(app.run.id);
  if (at < 0 || !ids.every((id) => RUN_ID.test(id))) return;
  /** @param {string | undefined} id @param {string} rel @param {string} side @param {string} title */
  function link(id, rel, side, title) {
    const href = `../${id}/index.html#${queryOf(origin)}`;
    return id && el("a.quiet", { rel, href, title, "aria-label": title }, icon(side));
  }
  return el(
    "nav.line.turns",
    link(ids[at - 1], "prev", "left", "Previous turn"),
    `Turn ${whole((Number(origin.first) || 0) + at + 1)} of ${whole(Number(origin.count) || ids.length)}`,
    link(ids[at + 1], "next", "right", "Next turn"),
  );
}
