// The details of a call or a message, in words.
import { reportNotes } from "ranklens/api.js";
import { h, hint, link, named, swatch, table, term } from "ranklens/dom.js";
import { linkTo as linkAway } from "ranklens/evidence.js";
import { count, counted, describePolls, duration, percent, shorten, size } from "ranklens/format.js";
import { Profile } from "ranklens/functions/profile.js";
import { ONLY_SERVED, functionsAddress, stacksOf } from "ranklens/functions/samples.js";
import { listing } from "ranklens/listing.js";
import { callAddress, messageAddress } from "ranklens/timeline/address.js";
import { RECEIVE, SEND, containerAt, isFlow, timeAt } from "ranklens/timeline/links.js";
import { persist } from "ranklens/timeline/panel.js";
import { bounds } from "ranklens/timeline/times.js";

/** @typedef {import("ranklens/dom.js").Child} Child */
/** @typedef {import("ranklens/timeline/facts.js").Call} Call */
/** @typedef {import("ranklens/timeline/facts.js").Message} Message */
/** @typedef {import("ranklens/timeline/scene.js").Stretch} Stretch */
/** @typedef {import("ranklens/timeline/tiles.js").Link} Link */
/** @typedef {{title: Child[], body: Child[], marked: Stretch | null, links: Link[]}} Description */
/** @typedef {[Child, ...Child[]] | false | null | undefined} Fact a label, and what is said */

const KINDS = { message: "Message", one_sided: "One-sided access", flow: "Flow" };
/** What a call does to a message, in the order of a message's calls. */
const ROLES = [
  { deed: "sends to", isSender: true },
  { deed: "receives from", isSender: false },
  { deed: "posts the receive from", isSender: false },
  { deed: "completes the send to", isSender: true },
];
const LETTERS = { title: 90, name: 44 };
const LISTED_FUNCTIONS = 5;
/** A sample stands for the time before it, so the first and the last may be mostly of other calls. */
const LEAST_SAMPLES = 3;

const unknown = () => h("span", { class: "hint" }, "unknown");

/** @param {Fact[]} facts */
function list(facts) {
  const rows = facts.flatMap((fact) => (fact ? [h("dt", {}, fact[0]), h("dd", {}, ...fact.slice(1))] : []));
  return h("dl", {}, ...rows);
}

/** @param {Call} call */
function placeOf({ file, line }) {
  if (!file) return null;
  const [whole, short] = [file, file.split("/").at(-1)].map((path) => (line ? `${path}:${line}` : path));
  return h("code", { title: whole }, short);
}

/**
 * @param {Stretch} stretch
 * @param {string} text
 */
function linkTo(stretch, text) {
  const element = link(text, { ...callAddress(stretch), lane: null });
  element.title = stretch.name ?? "";
  return element;
}

/** @param {Call} call */
const callLink = (call) => h("span", {}, linkTo(call, shorten(call.name, LETTERS.name)), " ", placeOf(call));

export class Describer {
  /**
   * @param {import("ranklens/timeline/scene.js").Scene} scene
   * @param {import("ranklens/timeline/facts.js").Facts} facts
   */
  constructor(scene, facts) {
    this.scene = scene;
    this.facts = facts;
  }

  /** @param {number} container */
  #name(container) {
    return this.scene.containers[container].fullName;
  }

  /**
   * A link, unless its container has no lane.
   * @param {Stretch} stretch
   * @param {string} text
   */
  #way(stretch, text) {
    return this.scene.layout.bandOf(stretch.container) ? linkTo(stretch, text) : text;
  }

  /**
   * @param {Stretch} stretch
   * @returns {Fact[]}
   */
  #whereAndWhen({ container, start, end }) {
    const { host } = this.scene.containers[container];
    return [
      ["On", this.#name(container), host && `, host ${host}`],
      ["Time", bounds(start, end).join(" to ")],
    ];
  }

  /**
   * @param {Stretch} stretch
   * @returns {Promise<Description>}
   */
  async call(stretch) {
    const details = await this.facts.call(stretch);
    if (!details) return this.#stretch(stretch);
    const { call, exclusive, volume, root, source, fields = [] } = details;
    const { about } = stretch;
    const samples = await this.#samples(call);
    const name = [swatch(this.scene.colourOf(call.name)), named(call.name, LETTERS.title)];
    const facts = list([
      about ? ["Call", ...name] : null,
      ...this.#whereAndWhen(call),
      [
        "Duration",
        `${duration(call.end - call.start)} `,
        term("inclusive"),
        ...(exclusive === null ? [] : [`, ${duration(exclusive)} `, term("exclusive")]),
      ],
      this.#polls(details),
      details.may_wait && ["Waiting", this.#blame(call)],
      volume && ["Data", `gives ${size(volume.sent)}, gets ${size(volume.received)}`],
      root != null && ["Root", `rank ${root}`],
      ["Source", placeOf(call) ?? unknown()],
      ...fields,
    ]);
    const first = h("div", {}, facts, this.#messages(details), hint(details.lacks));
    const second = h("div", {}, source && listing(source, call.line), this.#stack(details));
    return {
      title: about ? [about] : name,
      body: [first, samples && h("div", {}, samples), second],
      marked: { ...call, about },
      links: details.messages.map((message) => message.link),
    };
  }

  /**
   * @param {Stretch} stretch
   * @returns {Promise<Description>}
   */
  async #stretch(stretch) {
    const { name, start, end, container, about } = stretch;
    const blame = reportNotes && (await this.facts.blame(stretch).catch(() => null));
    const facts = list([
      about && name !== undefined ? ["Call", named(name, LETTERS.title)] : null,
      ...this.#whereAndWhen(stretch),
      ["Duration", duration(end - start)],
      blame && ["Waiting", ...this.#blameInWords(blame)],
    ]);
    const noCall = reportNotes
      ? "This is no single call, or one that this report has only sampled."
      : "No single call has just these times.";
    const hasLane = this.scene.layout.bandOf(container);
    const reason = hasLane ? !about && noCall : "It has no lane, since it is not among the chosen ranks.";
    const samples = await this.#samples(stretch);
    const title = about || (name === undefined ? "The marked stretch" : named(name, LETTERS.title));
    return { title: [title], body: [facts, samples, hint(reason)], marked: stretch, links: [] };
  }

  /**
   * @param {import("ranklens/timeline/facts.js").Details} details
   * @returns {Fact}
   */
  #polls({ call, polls }) {
    if (polls === undefined && this.scene.run.polling.includes(call.name))
      return ["Polls", "It may stand for a whole loop of polls. “ranklens view” tells how many."];
    const words = describePolls(polls);
    return words ? ["Polls", words] : null;
  }

  /** @param {Stretch} stretch */
  async #samples({ container, start, end, name }) {
    if (!this.scene.run.has_samples) return null;
    const stacks = await stacksOf({ during: [start, end], thread: container });
    if (!stacks) return hint(ONLY_SERVED);
    const profile = new Profile(stacks, true);
    const inactive = [
      profile.idle > 0 && `The samples show ${duration(profile.idle)} without work.`,
      profile.queued > 0 && `The samples show ${duration(profile.queued)} of waiting for a core.`,
    ];
    if (profile.samples < LEAST_SAMPLES || stacks.isWidened) {
      const isLong = Math.max(profile.idle, profile.queued) > profile.time && !stacks.isWidened;
      return hint(
        isLong ? inactive.filter(Boolean).join(" ") : "It is too brief for these samples to tell its functions.",
      );
    }
    const all = profile.bottomUp();
    const innermost = all.slice(0, LISTED_FUNCTIONS);
    if (innermost.every((own) => own.name === name)) return null;
    const titles = [`Innermost function in ${counted(profile.samples, "sample")}`, ">share"];
    const rows = table(titles, innermost, (own) => [named(own.name, LETTERS.name), percent(own.time / profile.time)]);
    const way = linkAway("See its functions →", functionsAddress([start, end], container));
    const cut = all.length > innermost.length && `These are the first ${innermost.length} of ${count(all.length)}.`;
    return h("div", {}, rows, way, hint([cut, ...inactive, stacks.remark].filter(Boolean).join(" ")));
  }

  /**
   * For a sampled state that a report has no more of.
   * @param {{container: number, name: string}} near
   * @returns {Description}
   */
  sample({ container, name }) {
    const reason = "This report has only samples here, and no single calls. “ranklens view” has them.";
    const body = [list([["On", this.#name(container)]]), hint(reason)];
    return { title: [named(name, LETTERS.title)], body, marked: null, links: [] };
  }

  /**
   * It is filled in later, since it takes longer than the rest.
   * @param {Call} call
   */
  #blame(call) {
    const element = h("span", { "aria-busy": "true" }, "being worked out…");
    /** @param {Child[]} parts */
    const say = (parts) => {
      element.replaceChildren(h("span", {}, ...parts));
      element.removeAttribute("aria-busy");
    };
    const receiver = {
      isWanted: () => element.isConnected,
      show: (/** @type {import("ranklens/timeline/facts.js").Blame | null} */ blame) =>
        say(blame ? this.#blameInWords(blame) : ["none was found in this call itself"]),
      fail: (/** @type {string} */ message) => say([h("span", { class: "hint" }, message)]),
    };
    setTimeout(() => element.isConnected && persist(() => this.facts.blame(call), receiver));
    return element;
  }

  /** @param {import("ranklens/timeline/facts.js").Blame} blame */
  #blameInWords([waited, culprit, origin, place, start, end]) {
    const about = `The delay lay somewhere within this stretch: ${place}`;
    const during = this.#way({ container: origin, start, end, about }, bounds(start, end).join(" to "));
    const whose = origin === culprit ? "" : `, which was held up by ${this.#name(origin)}`;
    return [`${duration(waited)} for ${this.#name(culprit)}${whose}. The delay: ${place}, somewhere within `, during];
  }

  /** @param {import("ranklens/timeline/facts.js").Details} details */
  #stack({ call, callers }) {
    if (call.depth === 0) return null;
    const rows = table(["Stack", ">duration"], [call, ...callers], (own) => [
      own === call ? named(own.name, LETTERS.name) : callLink(own),
      duration(own.end - own.start),
    ]);
    const missing = call.depth - callers.length;
    return h("div", {}, rows, hint(missing > 0 && `${counted(missing, "caller is", "callers are")} left out.`));
  }

  /**
   * A link to the call at one end of a message, or else to that instant.
   * @param {Message} message
   * @param {import("ranklens/timeline/links.js").Side} side
   */
  #end({ link, calls }, side) {
    const call = calls[side];
    const [time, container] = [timeAt(link, side), containerAt(link, side)];
    return call ? callLink(call) : this.#way({ container, start: time, end: time }, `at ${bounds(time, time)[0]}`);
  }

  /** @param {import("ranklens/timeline/facts.js").Details} details */
  #messages({ call, messages, message_count: all }) {
    if (all === 0) return null;
    /** @param {Call | null} other */
    const isThis = (other) =>
      other?.container === call.container && other.start === call.start && other.name === call.name;
    const rows = table(
      [counted(all, isFlow(messages[0].link) ? "flow" : "message"), "peer", ">tag", ">size", "other end"],
      messages,
      (message) => {
        const [, , sender, receiver, bytes, tag, , kind] = message.link;
        const { deed, isSender } = ROLES[Math.max(0, message.calls.findIndex(isThis))];
        const words = kind === "message" ? deed : `${KINDS[kind].toLowerCase()} ${isSender ? "to" : "from"}`;
        return [
          link(words, { ...messageAddress(message.link), lane: null }),
          this.#name(isSender ? receiver : sender),
          `${tag ?? ""}`,
          size(bytes),
          this.#end(message, isSender ? RECEIVE : SEND),
        ];
      },
    );
    const cut = all > messages.length && `These are the first ${count(messages.length)}.`;
    const joined = call.start === call.end && all > 1 && "Calls of this name at this instant are shown as one.";
    return h("div", {}, rows, hint(cut), hint(joined));
  }

  /**
   * @param {Link} link
   * @returns {Promise<Description>}
   */
  async message(link) {
    const message = await this.facts.message(link);
    if (!message) throw new Error("The run has no such message.");
    const [start, end, sender, receiver, bytes, tag, , kind] = message.link;
    const { name, communicator, wildcard, calls, fields = [] } = message;
    const [sending, receiving, posting, completing] = calls;
    const [sent, received] = bounds(start, end);
    const open = [wildcard?.source && "any source", wildcard?.tag && "any tag"].filter(Boolean);
    /** @type {(label: string, call: Call | null | undefined, main: Call | null) => Fact} */
    const further = (label, call, main) => call && call.start !== main?.start && [label, callLink(call)];
    const ends = list([
      ["From", `${this.#name(sender)}, `, this.#end(message, SEND)],
      ["To", `${this.#name(receiver)}, `, this.#end(message, RECEIVE)],
      further("Posted in", posting, receiving),
      further("Send done in", completing, sending),
      ["Time", `${sent} to ${received}`],
      ["Under way", duration(end - start)],
    ]);
    const envelope = list([
      kind !== "flow" && ["Size", bytes === null ? unknown() : size(bytes)],
      kind === "message" && ["Tag", tag === null ? unknown() : `${tag}`],
      communicator != null && ["Communicator", `${communicator}`],
      open.length > 0 && ["Received from", open.join(", ")],
      name !== undefined && name !== "message" && ["Name", name],
      ...fields,
    ]);
    const inferred = message.is_inferred && "The trace does not pair these ends; ranklens has inferred the pairing.";
    return {
      title: [`${KINDS[kind]}: ${this.#name(sender)} → ${this.#name(receiver)}`],
      body: [ends, envelope, hint(inferred), hint(message.lacks)],
      marked: null,
      links: [message.link],
    };
  }
}
