// What the timeline asks beside its tiles. A server answers all of it; see held.js for a report.
import { ask } from "ranklens/api.js";

/** @typedef {import("ranklens/timeline/scene.js").Stretch} Stretch */
/** @typedef {import("ranklens/timeline/tiles.js").Link} Link */
/** @typedef {Required<import("ranklens/timeline/scene.js").Extent> & {file: string | null, line: number}} Call */
/** @typedef {Call & {count: number, id: number}} Longest the longest call of a name, how many there are, and its id */
/** @typedef {{name: string, count: number, time: number, inclusive: number}} Share */
/**
 * The time waited, the partner that came late, whose delay that was, its place, and the times around it.
 * @typedef {[number, number, number, string, number, number]} Blame
 */
/**
 * @typedef {object} Message
 * @property {Link} link
 * @property {(Call | null)[]} calls that sent it, received it, posted its receive and completed its send
 * @property {string} [name]
 * @property {number | null} [communicator]
 * @property {{source: boolean, tag: boolean} | null} [wildcard]
 * @property {boolean} [is_inferred]
 * @property {[string, string][]} [fields]
 * @property {string} [lacks]
 */
/**
 * @typedef {object} Details
 * @property {Call} call
 * @property {number | null} exclusive
 * @property {Call[]} callers the innermost first
 * @property {Message[]} messages
 * @property {number} message_count
 * @property {boolean} may_wait
 * @property {import("ranklens/listing.js").Listing | null} [source]
 * @property {{sent: number, received: number} | null} [volume]
 * @property {number | null} [root]
 * @property {import("ranklens/format.js").Polls | null} [polls] those that it stands for
 * @property {[string, string][]} [fields]
 * @property {string} [lacks]
 */
/** @typedef {{asked: {ids: string} | {containing: string}, names: Longest[]}} Sought */
/**
 * @typedef {object} Facts
 * @property {(stretch: Stretch) => Promise<Details | null>} call
 * @property {(link: Link) => Promise<Message | null>} message
 * @property {(stretch: Stretch) => Promise<Blame | null>} blame
 * @property {(near: {container: number, time: number, name: string}) => Promise<Call | null>} nearest
 * @property {(text: string) => Promise<{found: Longest[], unknown: number}>} names those that contain a text
 * @property {(sought: Sought, number?: number) => Promise<{call: Call, number: number, count: number}>} hit
 *   by its number in order of time, or else the longest
 * @property {(from: number, to: number) => Promise<{shares: Share[], isEstimated?: boolean, lacks?: string}>} sums
 */

/** @type {Facts} */
export const served = {
  call: ({ container, start, end, name }) => ask("call", { container, start, end, name }),
  message: ([start, , , , , , number]) => ask("message", { start, number }),
  blame: ({ container, start, end, name }) => ask("blame", { container, start, end, name }),
  nearest: (near) => ask("nearest", near),
  names: async (containing) => ({ found: await ask("longest", { containing }), unknown: 0 }),
  hit: ({ asked }, number) => ask("hit", { ...asked, number }),
  sums: async (from, to) => ({ shares: await ask("range", { from, to }) }),
};
