// Asks the server, or in a report looks the answer up.
import { current, entriesOf } from "ranklens/state.js";

/** @typedef {import("ranklens/state.js").Change} Params */

/** @type {{answers: [string, Params, string][], notes: string[], tour?: import("ranklens/tour.js").Stop[]} | null} */
const stored = JSON.parse(document.getElementById("stored")?.textContent ?? "null");

/** In a report, what it has summarised; else null. */
export const reportNotes = stored?.notes ?? null;

/** The stops of a report that is a guided tour; else null. */
export const tour = stored?.tour ?? null;

class NotInReport extends Error {
  constructor() {
    super("This report is a summary and leaves this out. “ranklens view” shows everything.");
  }
}

export class Unreachable extends Error {
  constructor() {
    super("Loading failed: the server does not answer. Check that “ranklens view” still runs, and any SSH tunnel too.");
  }
}

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : `${error}`);

/** The milliseconds after which the timeline asks again for what has failed. */
export const RETRY_AFTER = 1500;

/** @param {number} milliseconds */
export const sleep = (milliseconds) => new Promise((done) => setTimeout(done, milliseconds));

/**
 * The same text for the same parameters, in whichever order they come.
 * @param {Params} params
 */
export const spellParams = (params) => `${new URLSearchParams(entriesOf(params).sort())}`;

/**
 * @param {string} question
 * @param {Params} params
 */
const spell = (question, params) => `${question}?${spellParams(params)}`;

/**
 * A question is about the chosen run and stop, unless it says otherwise.
 * @type {typeof spell}
 */
function route(question, params) {
  const { run = 0, stop } = current();
  return spell(question, { run, stop: tour && stop, ...params });
}

const packed = new Map(stored?.answers.map(([question, params, data]) => [spell(question, params), data]));

/** The milliseconds before each attempt. A tunnel that drops a connection mostly takes the next. */
const PAUSES = [0, 200, 600, 1500];

/** @param {string} key */
async function request(key) {
  for (const pause of PAUSES) {
    if (pause > 0) await sleep(pause);
    const reply = await fetch(`api/${key}`)
      .then(async (response) => ({ ok: response.ok, text: await response.text() }))
      .catch(() => null);
    if (reply?.ok) return JSON.parse(reply.text);
    if (reply) throw new Error(reply.text);
  }
  throw new Unreachable();
}

/** @param {string} key */
async function load(key) {
  if (!stored) return request(key);
  const data = packed.get(key);
  if (!data) throw new NotInReport();
  const bytes = Uint8Array.from(atob(data), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

const MOST_CACHED = 400;
/** @type {Map<string, Promise<any>>} */
const cache = new Map();

/**
 * @param {string} question
 * @param {Params} [params]
 * @returns {Promise<any>}
 */
export function ask(question, params = {}) {
  const key = route(question, params);
  const answer = cache.get(key) ?? load(key);
  cache.delete(key);
  cache.set(key, answer);
  answer.catch(() => cache.delete(key));
  if (cache.size > MOST_CACHED) cache.delete(cache.keys().next().value ?? "");
  return answer;
}

let edition = 0;

/** For a running job: moves the server on to its latest state, and tells whether that is another one. */
export async function fetchNews() {
  const latest = await load("news");
  if (latest === edition) return false;
  edition = latest;
  cache.clear();
  return true;
}

/**
 * @param {string} question
 * @param {Params} [params]
 */
export function canAsk(question, params = {}) {
  return !stored || packed.has(route(question, params));
}
