// The tabs beside the runs. Served, a tab frames its command's page; from a file, it offers the command.
/** @import { Child, Filter, Row, Settings } from "../types.js" */
import { icon } from "../shared/controls.js";
import { el, fill, refill } from "../shared/dom.js";
import { commandLine, selectionFlags } from "./command.js";
import { parseQuery } from "./query.js";

const RELOAD_PAUSE_MS = 250;

/** @type {Record<string, string>} */
export const TABS = {
  "": "Runs",
  session: "Sessions",
  stats: "Statistics",
  findings: "Findings",
  diff: "Diff",
  compare: "Compare",
};

/**
 * Each option's name in the filter, its flag, its label, and its placeholder.
 * @type {Record<string, [keyof Filter, string, string, string][]>}
 */
const OPTIONS = {
  stats: [
    ["by", "by", "Group by", "tool and model"],
    ["against", "against", "Against", "previous, 14d..7d"],
  ],
  compare: [
    ["variant", "by", "Variant", ""],
    ["case", "case", "Case", "meta.case, or the request"],
    ["baseline", "baseline", "Baseline", "the first to run"],
    ["lower", "lower-is-better", "Lower is better", "a score"],
  ],
};

/**
 * Whether the list is shown, to read or to pick from.
 * @param {Filter} filter
 */
export const showsList = ({ tab, a, b, session }) =>
  !tab || (tab === "diff" && !(a && b)) || (tab === "session" && !session);

/**
 * The address of this page with a change to its filter.
 * @param {Filter} filter @param {Partial<Filter>} patch
 */
export const addressWith = (filter, patch) =>
  `#${new URLSearchParams(Object.entries({ ...filter, ...patch }).filter(([, value]) => value))}`;

/** @param {string} command */
function commandBox(command) {
  const copy = el("button", "toggle", icon("copy"), "Copy");
  copy.onclick = () => navigator.clipboard.writeText(command).then(() => fill(copy, icon("ok"), "Copied"));
  return el("div", "line command", el("code", "grow", command), copy);
}

/** The folder that this file is in, as a shell takes it. */
function ownFolder() {
  if (location.protocol !== "file:") return "report";
  const path = decodeURIComponent(location.pathname.replace(/\/[^/]*$/, ""));
  return location.host ? `//${location.host}${path}` : path.replace(/^\/(?=\w:)/, "");
}

/** @param {Row[]} rows @returns {string[]} the meta as fields, those with several values first */
function metaFields(rows) {
  /** @type {Map<string, Set<unknown>>} */
  const values = new Map();
  for (const { meta } of rows)
    for (const name in meta) values.set(name, (values.get(name) ?? new Set()).add(meta[name]));
  const rank = (/** @type {string} */ name) => {
    const count = values.get(name)?.size ?? 0;
    return name === "variant" ? 0 : count > 1 ? count : rows.length + 1;
  };
  return [...values.keys()].sort((one, other) => rank(one) - rank(other)).map((name) => `meta.${name}`);
}

/** @param {Settings} settings @param {Filter} filter @param {(patch: Partial<Filter>) => void} change */
export function tabsOf(settings, filter, change) {
  const nav = el("nav", { class: "line tabs", "aria-label": "Questions" });
  const options = el("div", "line toolbar options");
  const panel = el("section", "panel");
  const fields = el("datalist", { id: "fields" });
  const refresh = el("button", { class: "toggle", hidden: true, onclick: () => load(shown) }, "Runs have changed: refresh");
  let [shown, timer, defaultVariant] = ["", 0, ""];

  /** @param {Partial<Filter>} patch @param {string} label */
  const link = (patch, label) => el("a", { href: addressWith(filter, patch) }, label);

  /** @returns {Child} */
  function controls() {
    const { tab, a, b, session } = filter;
    if (tab === "session")
      return session ? link({ session: "" }, "All sessions") : "Pick a session to read it as one conversation.";
    if (tab === "diff" && a && b) return [link({ a: "", b: "" }, "Pick other runs"), link({ a: b, b: a }, "Swap A and B")];
    if (tab === "diff") return a ? "Pick the second run." : "Pick two runs to see where they part.";
    return OPTIONS[tab]?.map(([name, , label, placeholder]) => {
      const input = el("input", { class: "toggle", placeholder: placeholder || defaultVariant, spellcheck: false });
      if (["by", "variant", "case"].includes(name)) input.setAttribute("list", fields.id);
      input.value = filter[name];
      input.onchange = () => change({ [name]: input.value.trim() });
      return el("label", "line", label, input);
    });
  }

  /** The tab's own flags, and the filter's. */
  function flags() {
    const { tab, a, b, session } = filter;
    if (tab === "diff") return Object.entries({ a, b });
    if (tab === "session") return Object.entries({ session });
    const chosen = { ...filter, variant: filter.variant || defaultVariant };
    const own = (OPTIONS[tab] ?? []).map(([name, flag]) => [flag, chosen[name]]).filter(([, value]) => value);
    return [...own, ...selectionFlags(filter, tab !== "compare")];
  }

  /** @param {string[]} words @returns {Child} */
  function offer(words) {
    const { tab, a, b } = filter;
    const dir = [["dir", ownFolder()]];
    const command =
      tab === "diff"
        ? commandLine([tab, a, b, "--html"], dir)
        : tab === "session"
          ? commandLine(["show"], [...dir, ...flags()])
          : commandLine([tab, ownFolder(), ...(tab === "findings" ? [] : ["--html"])], flags());
    const ignoresWords = words.length > 0 && tab !== "diff" && tab !== "session";
    return el(
      "div",
      "offer",
      el("p", "", "A file cannot work this out. This command does:"),
      commandBox(command),
      ignoresWords && el("p", "notice warn", `A command takes no search words, so it leaves out: ${words.join(", ")}`),
      el("p", "muted", "Or have every tab answered here, and search the content too:"),
      commandBox(commandLine(["serve"], dir)),
    );
  }

  /** @param {string} address */
  function load(address) {
    refresh.hidden = true;
    // A new frame, since changing the address of one would add to the history.
    const frame = el("iframe", { src: address, title: TABS[filter.tab], hidden: true });
    frame.onload = () => {
      frame.hidden = false;
      for (const older of [...panel.children]) if (older !== frame) older.remove();
      panel.ariaBusy = null;
    };
    panel.querySelector("iframe[hidden]")?.remove();
    panel.append(frame);
  }

  /** @param {string[]} words */
  function renderPanel(words) {
    const isOfFilter = filter.tab !== "diff" && filter.tab !== "session";
    const query = new URLSearchParams([...flags(), ...(isOfFilter ? words : []).map((word) => ["text", word])]);
    const address = `${filter.tab}?${query}`;
    if (!settings.live) return void refill(panel, offer(words));
    if (address === shown) return;
    const isSameTab = shown.startsWith(`${filter.tab}?`);
    if (!isSameTab) fill(panel);
    [shown, panel.ariaBusy] = [address, "true"];
    clearTimeout(timer);
    timer = setTimeout(load, isSameTab ? RELOAD_PAUSE_MS : 0, address);
  }

  /** @param {Row[]} rows those that pass the filter */
  function render(rows) {
    const { tab, q } = filter;
    const { words } = parseQuery(q);
    const tabLink = (/** @type {string[]} */ [name, label]) =>
      Object.assign(link({ tab: name, a: "", b: "", session: "" }, label), { ariaCurrent: name === tab ? "page" : null });
    refill(nav, Object.entries(TABS).map(tabLink));
    // Options that are being typed in stay.
    if (!options.querySelector("input:focus") || options.dataset.tab !== tab) {
      const meta = tab in OPTIONS ? metaFields(rows) : [];
      const others = tab === "stats" ? "name outcome model tool agent session_id day hour" : "name models";
      fill(fields, [...meta, ...others.split(" ")].map((name) => new Option("", name)));
      defaultVariant = meta.find((name) => name !== "meta.case") ?? "name";
      refill(options, controls(), refresh, fields);
    }
    options.dataset.tab = tab;
    options.hidden = !tab;
    panel.hidden = showsList(filter);
    if (!panel.hidden) return renderPanel(words);
    clearTimeout(timer);
    [shown, refresh.hidden] = ["", true];
    fill(panel);
  }

  /** What a file offers for searching content. @returns {Child} */
  function grepOffer() {
    const { words } = parseQuery(filter.q);
    const flags = selectionFlags(filter, false);
    const text = words.join(" ");
    return (
      !settings.live &&
      text && [
        el("span", "muted", "To search prompts, replies and results too:"),
        commandBox(commandLine(["grep", "-i", text.replace(/^-+/, ""), ownFolder()], flags)),
      ]
    );
  }

  return { nav, options, panel, render, grepOffer, markStale: () => (refresh.hidden = !shown) };
}
