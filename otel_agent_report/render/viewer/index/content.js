// Asking the server for what the rows cannot tell: words in a run's content, and conditions on calls or texts.
/** @import { ContentMatch } from "../types.js" */
import { ask, AWAY_POLL_MS } from "../shared/live.js";
import { parseQuery } from "./query.js";

const PAUSE_MS = 150;

/** @param {() => void} changed called when `found`, `isSearching` or `problem` has changed */
export function contentSearch(changed) {
  let [asked, isStale, isAsking] = ["", false, false];
  const search = {
    /** By run id. @type {Record<string, ContentMatch>} */
    found: {},
    isSearching: false,
    /** Why `found` may lack runs. @type {string | undefined} */
    problem: undefined,
    /** @param {string} query */
    setQuery(query) {
      const { words, forServer } = parseQuery(query, {});
      const pairs = [...words.map((word) => ["text", word]), ...forServer.map((each) => ["where", each])];
      const next = new URLSearchParams(pairs).toString();
      if (next === asked) return;
      [asked, search.found, search.isSearching, search.problem] = [next, {}, !!next, undefined];
      search.refresh();
    },
    /** Call when the runs have changed. */
    refresh() {
      isStale = true;
      if (!isAsking) keepAsking();
    },
  };

  async function keepAsking() {
    isAsking = true;
    for (let pause = PAUSE_MS; isStale && asked;) {
      await new Promise((resume) => setTimeout(resume, search.isSearching ? PAUSE_MS : pause));
      const [query, began] = [asked, performance.now()];
      isStale = false;
      const { ok, status, text } = await ask(`search?${query}`);
      pause = ok ? Math.min(4 * (performance.now() - began), 2000) + PAUSE_MS : AWAY_POLL_MS;
      if (query !== asked) continue;
      const answer = ok ? JSON.parse(text) : undefined;
      [search.found, search.isSearching] = [answer?.runs ?? search.found, answer?.complete === false];
      search.problem = ok ? undefined : text || "The server does not answer, so content cannot be searched.";
      // A bad question stays bad. Any other failure may pass.
      isStale ||= search.isSearching || (!ok && status !== 400);
      changed();
    }
    isAsking = false;
  }
  return search;
}
