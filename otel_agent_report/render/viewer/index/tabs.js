// The tabs beside the runs. Served, a tab frames its command's page; from a file, it offers the command.
/** @import { Child, Filter, Place, Row } from "../types.js" */
import { copyText, icon, queryOf } from "../shared/controls.js";
import { el, fill, patchChildren, refill } from "../shared/dom.js";
import { AWAY_POLL_MS } from "../shared/live.js";
import { placeIn, returnTo } from "../shared/place.js";
import { settings } from "../shared/settings.js";
import { commandLine, selectionFlags } from "./command.js";
import { parseQuery } from "./query.js";
import { metaCounts } from "./runs.js";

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

/** @type {{ tab: string, name: keyof Filter, flag: string, label: string, hint?: string }[]} */
const OPTIONS = [
  { tab: "stats", name: "by", flag: "by", label: "Group by", hint: "tool, model" },
  { tab: "stats", name: "against", flag: "against", label: "Against", hint: "previous, 14d..7d" },
  { tab: "compare", name: "variant", flag: "by", label: "Variant" },
  { tab: "compare", name: "case", flag: "case", label: "Case", hint: "meta.case or request" },
  { tab: "compare", name: "baseline", flag: "baseline", label: "Baseline", hint: "the first to run" },
  { tab: "compare", name: "lower", flag: "lower-is-better", label: "Lower is better", hint: "toxic, wordy" },
  { tab: "compare", name: "margin", flag: "margin", label: "Margin", hint: "loss to accept: 5%" },
];
const STATS_FIELDS = "name outcome model tool agent session_id day hour".split(" ");
const VARIANT_FIELDS = ["name", "models"];

/** Whether the tab is about runs picked from the list, whatever the filter. @param {string} tab */
const isPicked = (tab) => tab === "diff" || tab === "session";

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
export const addressWith = (filter, patch) => `#${queryOf({ ...filter, ...patch })}`;

/**
 * What decides the list of runs. A run's page is given this, for its link back.
 * @param {Filter} filter
 */
export const listFilters = ({ q, status, signal, time, sort, group }) =>
  queryOf({ q, status, signal, time, sort, group });

/** @param {string} command */
function commandBox(command) {
  const copy = el("button.toggle", icon("copy"), "Copy");
  copy.onclick = async () => (await copyText(command)) && fill(copy, icon("ok"), "Copied");
  return el("div.line.command", el("code.grow", command), copy);
}

/** The folder that this file is in, as a shell takes it. */
function ownFolder() {
  if (location.protocol !== "file:") return "report";
  const path = decodeURIComponent(location.pathname.replace(/\/[^/]*$/, ""));
  return location.host ? `//${location.host}${path}` : path.replace(/^\/(?=\w:)/, "");
}

/** @param {Row[]} rows @returns {string[]} the meta as fields, those with several values first */
function metaFields(rows) {
  const values = metaCounts(rows);
  const rank = (/** @type {string} */ name) => {
    const count = values.get(name)?.size ?? 0;
    return name === "variant" ? 0 : count > 1 ? count : rows.length + 1;
  };
  return [...values.keys()].sort((one, other) => rank(one) - rank(other)).map((name) => `meta.${name}`);
}

/**
 * @param {Filter} filter @param {(patch: Partial<Filter>) => void} change
 * @param {Map<string, Place>} places where the reader was, by the answer's address
 */
export function tabsOf(filter, change, places) {
  // Links and inputs are made once: leaving an input renders, and a new element would lose that click.
  const links = new Map(Object.entries(TABS).map(([tab, label]) => [tab, el("a", label)]));
  const inputs = OPTIONS.map((option) => {
    const list = option.flag === "by" || option.flag === "case" ? "fields" : undefined;
    const input = el("input.toggle", { list, spellcheck: false });
    input.onchange = () => change({ [option.name]: input.value.trim() });
    return { option, input, label: el("label.line", option.label, input) };
  });
  const [hint, fields, panel] = [el("span.line.hint"), el("datalist", { id: "fields" }), el("section.panel")];
  const refresh = el("button.toggle", { onclick: () => load(shown) }, "Runs have changed: refresh");
  const nav = el("nav.line.tabs", { "aria-label": "Questions" }, [...links.values()]);
  const labels = inputs.map((each) => each.label);
  const options = el("div.line.toolbar.options", hint, labels, refresh, fields);
  refresh.hidden = true;
  let [shown, timer, defaultVariant] = ["", 0, ""];

  /** @param {Partial<Filter>} patch @param {string} label */
  const link = (patch, label) => el("a", { href: addressWith(filter, patch) }, label);

  /** @returns {Child} */
  function pickingHint() {
    const { tab, a, b, session } = filter;
    if (tab === "session" && session) return link({ session: "" }, "All sessions");
    if (tab === "session") return "Pick a session to read it as one conversation.";
    if (a && b) return [link({ a: "", b: "" }, "Pick other runs"), link({ a: b, b: a }, "Swap A and B")];
    return a ? "Pick the second run." : "Pick two runs to see where they part.";
  }

  /** @param {Row[]} rows */
  function renderOptions(rows) {
    const { tab } = filter;
    const meta = tab === "stats" || tab === "compare" ? metaFields(rows) : [];
    const names = [...meta, ...(tab === "stats" ? STATS_FIELDS : VARIANT_FIELDS)];
    const suggestions = names.map((name) => new Option("", name));
    patchChildren(fields, suggestions);
    defaultVariant = meta.find((name) => name !== "meta.case") ?? "name";
    for (const { option, label, input } of inputs) {
      label.hidden = option.tab !== tab;
      input.placeholder = option.hint ?? defaultVariant;
      if (input !== document.activeElement) input.value = filter[option.name];
    }
    refill(hint, isPicked(tab) && pickingHint());
    [options.hidden, options.dataset.tab] = [!tab, tab];
  }

  /** The tab's own flags, and the filter's. */
  function flags() {
    const { tab, a, b, session } = filter;
    if (tab === "diff") return Object.entries({ a, b });
    if (tab === "session") return Object.entries({ session });
    const chosen = { ...filter, variant: filter.variant || defaultVariant };
    const own = OPTIONS.filter((each) => each.tab === tab && chosen[each.name]);
    return [
      ...own.map(({ flag, name }) => [flag, chosen[name]]),
      ...selectionFlags(filter, tab !== "compare"),
    ];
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
    return el(
      "div.offer",
      el("p", "This page is a file, and cannot compute the answer. Run:"),
      commandBox(command),
      words.length > 0 &&
        el("p.notice.warn", `A command takes no search words, so it leaves out: ${words.join(", ")}`),
      el("p.muted", "Or have every tab answered here, and search the content too:"),
      commandBox(commandLine(["serve"], dir)),
    );
  }

  const shownFrame = () =>
    /** @type {HTMLIFrameElement | null} */ (panel.querySelector("iframe:not([hidden])"));
  const scroller = () => shownFrame()?.contentDocument?.documentElement;

  function notePlace() {
    const element = scroller();
    const place = element && placeIn(element);
    if (place) places.set(shownFrame()?.getAttribute("src") ?? "", place);
  }

  /** @param {string} address */
  function load(address) {
    clearTimeout(timer);
    refresh.hidden = true;
    // A new frame, since changing the address of one would add to the history.
    const frame = el("iframe", { src: address, title: TABS[filter.tab], hidden: true });
    frame.dataset.filters = listFilters(filter);
    function arrived() {
      notePlace();
      const page = frame.contentDocument; // None for the browser's own error page.
      if (address === shown) panel.ariaBusy = null;
      if (!page?.querySelector("main")) {
        const why = page?.body?.textContent || "The server does not answer.";
        fill(panel, el("p.empty", { role: "alert" }, why));
        if (address === shown) timer = setTimeout(load, AWAY_POLL_MS, address);
        return;
      }
      frame.hidden = false;
      for (const older of [...panel.children]) if (older !== frame) older.remove();
      returnTo(page.documentElement, places.get(address));
    }
    // Firefox fires no event for its error page.
    function watch() {
      if (!frame.isConnected || !frame.hidden) return;
      if (frame.contentDocument) setTimeout(watch, AWAY_POLL_MS);
      else arrived();
    }
    frame.onload = arrived;
    panel.querySelector("iframe[hidden]")?.remove();
    panel.append(frame);
    watch();
  }

  function renderPanel() {
    const words = isPicked(filter.tab) ? [] : parseQuery(filter.q).words;
    const query = new URLSearchParams([...flags(), ...words.map((word) => ["text", word])]);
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
    for (const [tab, each] of links) {
      each.href = addressWith(filter, { tab, a: "", b: "", session: "" });
      each.ariaCurrent = tab === filter.tab ? "page" : null;
    }
    renderOptions(rows);
    panel.hidden = showsList(filter);
    if (!panel.hidden) return renderPanel();
    clearTimeout(timer);
    [shown, refresh.hidden] = ["", true];
    fill(panel);
  }

  /** What a file offers for searching content. @returns {Child} */
  function grepOffer() {
    const { words } = parseQuery(filter.q);
    if (settings.live || !words.length) return;
    const grep = ["grep", "-i", words.join(" ").replace(/^-+/, ""), ownFolder()];
    const lead = el("span.muted", "To search prompts, replies and results too:");
    return [lead, commandBox(commandLine(grep, selectionFlags(filter, false)))];
  }

  const markStale = () => (refresh.hidden = !shown);
  return { nav, options, panel, render, scroller, notePlace, grepOffer, markStale };
}
