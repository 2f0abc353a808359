// The run's name and outcome, and the ways to other runs.
/** @import { App, Child, Origin, Session } from "../types.js" */
import { fragmentFields, icon, outcomePill, queryOf, toggleButton } from "../shared/controls.js";
import { el } from "../shared/dom.js";
import { dotted, moment, whole } from "../shared/format.js";

export const RUN_ID = /^[0-9a-f]{32}(-\d+)?$/;

/** @param {URLSearchParams} fields @returns {Session | undefined} */
function sessionIn(fields) {
  const ids = fields.get("turns")?.split(".");
  if (!ids?.every((id) => RUN_ID.test(id))) return;
  return { ids, first: Number(fields.get("first")) || 0, count: Number(fields.get("count")) || ids.length };
}

/**
 * What the index handed over in its link, as no page can read another.
 * @returns {Origin}
 */
export function originInFragment() {
  const fields = fragmentFields();
  return {
    session: sessionIn(fields),
    otherIndexName: fields.has("spare"),
    filters: fields.get("filters") ?? "",
  };
}

/** @param {App} app @param {Origin} origin @returns {Child} */
export function titleOf(app, origin) {
  const { session, otherIndexName, filters } = origin;
  const { run, settings, state } = app;
  const { outcome = "ok", service, sessionId, signals, replayOf } = run.root.data;
  // A page that was moved out of its folder has no index beside it.
  const inFolder = location.pathname.split("/").at(-2) === run.id;
  const index =
    inFolder && (settings.live ? "../" : otherIndexName ? "../agent-report-index.html" : "../index.html");
  const sessionFilter = new URLSearchParams(
    settings.live
      ? { tab: "session", session: `${sessionId}` }
      : { q: `session_id=${JSON.stringify(sessionId)}`, group: "session" },
  );
  const sessionLink = {
    class: "clip wide",
    href: index ? `${index}#${sessionFilter}` : undefined,
    title: "The runs of this session",
  };
  const follow = () => app.change({ follow: !state.follow });
  return [
    index && [
      el("a", { href: filters ? `${index}#${filters}` : index, class: "muted" }, "Runs"),
      el("span", "muted", "/"),
    ],
    el("h1", { class: "clip", title: run.root.name }, run.root.name),
    outcomePill(outcome, signals),
    replayOf && replayPill(replayOf, inFolder),
    el(
      "span",
      { class: "muted clip wide", title: new Date(run.start).toString() },
      dotted(moment(run.start), service),
    ),
    sessionId && el(index ? "a" : "span", sessionLink, `session ${sessionId}`),
    session && turnStepper(run.id, session, origin),
    el("span", "grow"),
    settings.live &&
      toggleButton(
        state.follow ? "Following latest" : "Follow latest",
        state.follow,
        follow,
        "Move on to each newer run",
      ),
  ];
}

/** @param {string} original @param {boolean} inFolder */
function replayPill(original, inFolder) {
  const href = inFolder && RUN_ID.test(original) ? `../${original}/index.html` : undefined;
  const title = `Its model calls were answered from run ${original}, and cost nothing`;
  return el(href ? "a" : "span", { class: "pill neutral", href, title }, `replay of ${original.slice(0, 8)}`);
}

/** @param {string} id @param {Session} session @param {Origin} origin */
function turnStepper(id, { ids, first, count }, { otherIndexName, filters }) {
  const at = ids.indexOf(id);
  const fragment = queryOf({
    turns: ids.join("."),
    first: `${first}`,
    count: `${count}`,
    spare: otherIndexName ? "1" : "",
    filters,
  });
  /** @param {string | undefined} other @param {string} rel @param {string} side @param {string} label */
  const link = (other, rel, side, label) =>
    other &&
    el(
      "a",
      { class: "quiet", rel, href: `../${other}/index.html#${fragment}`, title: label, "aria-label": label },
      icon(side),
    );
  const place = `Turn ${whole(first + at + 1)} of ${whole(count)}`;
  return (
    at >= 0 &&
    el(
      "nav",
      "line turns",
      link(ids[at - 1], "prev", "left", "Previous turn"),
      place,
      link(ids[at + 1], "next", "right", "Next turn"),
    )
  );
}
