// What Python tells the page: the lists of fields and signals, and whether it is served.
/** @import { Settings } from "../types.js" */

/** Each page's main.js fills it in before anything else. */
export const settings = /** @type {Settings} */ ({});
