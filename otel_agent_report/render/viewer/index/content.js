// Asking the server for what the rows cannot tell: words in a run's content, and conditions on its calls.
/** @import { ContentMatch } from "../types.js" */
import { parseQuery } from "./query.js";

const PAUSE_MS = 150;

/** @param {() => void} changed called when `found` or `isSearching` has changed */
export function contentSearch(changed) {
  let [asked, isStale, isAsking] = ["", false, false];
  const search = {
    /** By run id. @type {Record<string, ContentMatch>} */
    found: {},
    isSearching: false,
    /** @param {string} query */
    setQuery(query) {
      const { words, ofCalls } = parseQuery(query, {});
      const pairs = [...words.map((word) => ["text", word]), ...ofCalls.map((each) => ["where", each])];
      const next = new URLSearchParams(pairs).toString();
      if (next === asked) return;
      [asked, search.found, search.isSearching] = [next, {}, !!next];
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
      // If the server is away, the badge says so, and the next change asks again.
      const answer = await fetch(`search?${query}`)
        .then((response) => response.json())
        .catch(() => {});
      pause = Math.min(4 * (performance.now() - began), 2000) + PAUSE_MS;
      if (query !== asked) continue;
      [search.found, search.isSearching] = [answer?.runs ?? search.found, answer?.complete === false];
      isStale ||= search.isSearching;
      changed();
    }
    isAsking = false;
  }
  return search;
}
