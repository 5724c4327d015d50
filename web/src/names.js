// Short forms of long names. They lose their namespaces and their middle before their end.

/** What joins the parts of a place, as in `f(int) > MPI_Wait at a.c:4`, or the ends of a message. */
const JOINTS = / (?:>|→|at|before|via) /g;
/** Text of more parts or letters than these is not taken apart, but only cut. */
const MOST_PARTS = 8;
const MOST_LETTERS = 10_000;
/** A beginning shorter than this says nothing. */
const SHORTEST_HEAD = 3;
/** So many letters have room for a part of a class beside its method. */
const ROOMY = 20;
const WORD = /[\p{L}\p{N}.-]+/gu;

const OPERATOR = /\boperator(?:\(\)|\[\]|[-+*/%^&|~!=<>,]+ ?| [^(]+)/g;
/** What a compiler or TAU adds to a function's name. */
const DECORATION = /\(anonymous namespace\)::| ?\[(?:clone |abi:)[^\]]*\]|(?<=\))(?: const| volatile| &&?| C$)+/g;
const LAMBDA = /^(?:\{lambda|'lambda|\$_)/;
/** As gfortran and Intel's compilers spell a module's procedure. */
const MODULE_PROCEDURE = /^(?:__(\w+)_MOD_(\w+)|(\w+)_mp_(\w+)_)$/;
const MPI_CALL = /^(P?MPI_(\w+))(?:\(\))?$/;
const PYTHON_BUILT_IN = /^<built-in (?:method|function) (\w+).*>$/;
/** A path with a folder and either a second one or a file's ending. */
const PATH = /^\S*\/\S*[/.]/;
/** Too little of a folder's name to be worth its room. */
const STUB_OF_FOLDER = /^[^/]{1,7}(?=\/)/;
/** Arguments of templates that say little about what a function does. */
const COMMON_TYPE =
  /^(?:void|bool|char|short|int|long|float|double|(?:un)?signed|const|true|false|lambda|operator|[aA]rray|Half|BFloat16)$/;

/** @param {string} text */
const lengthOf = (text) => [...text].length;

/**
 * A name without TAU's source location, in at most `most` letters.
 * @param {string} name
 * @param {number} [most]
 * @returns {string}
 */
export function shorten(name, most = 48) {
  const bare = name.split(" [{")[0].trimEnd();
  if (bare.length <= most) return bare;
  const forms = formsOf(bare);
  const fitting = forms.findIndex((form) => lengthOf(form) <= most);
  if (fitting < 0) return cut(forms[forms.length - 1], most);
  // A bare “build” says less than its class with a part left out.
  const wastesRoom = fitting > 0 && most >= ROOMY && lengthOf(forms[fitting]) < most / 3;
  return wastesRoom ? cut(forms[fitting - 1], most) : forms[fitting];
}

/**
 * Short forms for names that stand together. Those that would look the same also say where they differ.
 * @param {string[]} names
 * @param {number} [most]
 */
export function shortenApart(names, most = 48) {
  const shortened = names.map((name) => shorten(name, most));
  /** @type {Map<string, Set<string>>} */
  const bearers = new Map();
  shortened.forEach((short, at) => bearers.set(short, (bearers.get(short) ?? new Set()).add(names[at])));
  const rivalries = [...bearers.values()].filter((rivals) => rivals.size > 1);
  const differing = new Map(rivalries.flatMap((rivals) => differingWords([...rivals])));
  const room = Math.floor(most / 2) - " []".length;
  return names.map((name, at) => {
    const word = differing.get(name);
    // A name that is shown whole has nothing to add, and a word that is cut to “…” adds nothing.
    if (word === undefined || name === shortened[at] || room < Math.min(2, lengthOf(word))) return shortened[at];
    const mark = ` [${cut(word, room)}]`;
    return shorten(name, most - lengthOf(mark)) + mark;
  });
}

/** @typedef {{bearers: number, next: Map<string, Beginning>}} Beginning words that so many names begin with */

/**
 * Each name with the word in which it parts from the rival that is most like it, if there is one.
 * @param {string[]} rivals
 * @returns {[string, string | undefined][]}
 */
function differingWords(rivals) {
  /** @type {Beginning} */
  const empty = { bearers: rivals.length, next: new Map() };
  const words = rivals.map((name) => name.match(WORD) ?? []);
  const beginnings = words.map((own) => {
    const passed = [empty];
    for (const word of own) {
      const { next } = passed[passed.length - 1];
      const longer = next.get(word) ?? { bearers: 0, next: new Map() };
      longer.bearers += 1;
      next.set(word, longer);
      passed.push(longer);
    }
    return passed;
  });
  return rivals.map((name, rival) => {
    const passed = beginnings[rival];
    return [name, words[rival].findLast((_, at) => passed[at + 1].bearers < passed[at].bearers)];
  });
}

/**
 * Leaves out the start of a path, and the middle of anything else. The last word stays whole if it can.
 * @param {string} text
 * @param {number} most
 */
function cut(text, most) {
  const letters = [...text];
  if (letters.length <= most) return text;
  const room = Math.max(0, most - 1);
  const ending = (/** @type {number} */ length) => letters.slice(letters.length - length).join("");
  if (PATH.test(text)) return `…${ending(room).replace(STUB_OF_FOLDER, "")}`;
  const lastWord = lengthOf(ending(most).match(/[\p{L}\p{N}]*[^\p{L}]*$/u)?.[0] ?? "");
  const tail = Math.max(Math.ceil(room / 2), lastWord <= room ? lastWord : 0);
  if (room - tail < SHORTEST_HEAD) return `…${ending(lastWord === tail ? tail : room)}`;
  return `${letters.slice(0, room - tail).join("")}…${ending(tail)}`;
}

/**
 * The timeline shortens the same names for every frame.
 * @type {Map<string, string[]>}
 */
const knownForms = new Map();

/**
 * Ever shorter ways to say a name, or a place of several names.
 * @param {string} text
 */
function formsOf(text) {
  if (text.length > MOST_LETTERS) return [text];
  const forms = knownForms.get(text) ?? formsOfPlace(text);
  knownForms.set(text, forms);
  return forms;
}

/** @param {string} text */
function formsOfPlace(text) {
  // Beside other names, an MPI call needs its prefix to be known as one.
  const [, call, verb] = text.match(MPI_CALL) ?? [];
  if (verb) return [text, call, `…${verb}`, verb];
  const parts = splitOutsideBrackets(text, JOINTS);
  if (parts.length > MOST_PARTS) return [text];
  const forms = parts.map((part) => formsOfName(part.text));
  const steps = Math.max(...forms.map((own) => own.length));
  const atStep = (/** @type {number} */ step) =>
    forms.map((own, at) => own[Math.min(step, own.length - 1)] + parts[at].separator).join("");
  return Array.from({ length: steps }, (_, step) => atStep(step));
}

/** @param {string} name */
function formsOfName(name) {
  const [module, procedure] = name.match(MODULE_PROCEDURE)?.slice(1).filter(Boolean) ?? [];
  if (procedure) return [name, `${module}::${procedure}`, procedure];
  if (PYTHON_BUILT_IN.test(name)) return [name, name.replace(PYTHON_BUILT_IN, "$1")];
  if (PATH.test(name)) return [name, name.replace(/^\S*(?=\/[^/\s]+\/)/, "…")];
  return [name, ...(formsOfCpp(name) ?? [name.replaceAll(".<locals>", "")])];
}

/**
 * Null for what is no C++ function. Its result and parameters go first, and its own name stays to the last.
 * @param {string} name
 */
function formsOfCpp(name) {
  const plain = name.replace(DECORATION, "");
  const signature = outline(plain).match(/^((?:[\w:<>*&]+ )*?)[\w:~]+(?:<_*>|\(_*\)|::)[^\s#]*$/);
  if (!signature || signature[1].endsWith(": ")) return null;
  const all = splitOutsideBrackets(plain.slice(signature[1].length), /::/g).map(({ text }) => text);
  const lambdaAt = all.findIndex((scope) => LAMBDA.test(scope));
  const scopes = (lambdaAt > 0 ? all.slice(0, lambdaAt) : all).map(scopeOf);
  /** @type {(kept: number, template: (text: string) => string) => string} */
  const form = (kept, template) => {
    const words = scopes.slice(-kept).map((scope) => scope.word + (scope.template && template(scope.template)));
    return [...words, ...(lambdaAt > 0 ? ["lambda"] : [])].join("::");
  };
  // A class is worth more room than a namespace, and by custom only a class has capitals.
  const kept = /[A-Z]/.test(scopes.at(-2)?.word ?? "") || scopes.at(-2)?.template ? 2 : 1;
  const last = [form(2, () => ""), form(1, () => "")];
  const gist = form(kept, gistOfTemplate);
  const withGist = [form(2, withoutNamespaces), form(kept, withoutNamespaces), gist];
  // Kernels that share their name differ only in their template.
  const isKernel = kept === 1 && /<.*\p{L}/u.test(gist);
  return [form(scopes.length, (text) => text), ...withGist, ...(isKernel ? [] : last)];
}

/**
 * Takes `eval<1, 0>(int)` apart.
 * @param {string} text
 */
function scopeOf(text) {
  const [, word = "", template = ""] = outline(text).match(/^([^<(]*)(<_*>)?/) ?? [];
  return { word: text.slice(0, word.length).trim(), template: text.slice(word.length, word.length + template.length) };
}

/** @param {string} template */
const withoutNamespaces = (template) => template.replace(/\b\w+::/g, "").replaceAll(" >", ">");

/**
 * Of the first argument that names something of the program's own, the innermost name: mostly a kernel's operation.
 * @param {string} template
 */
function gistOfTemplate(template) {
  for (const { text } of splitOutsideBrackets(withoutNamespaces(template).slice(1, -1), /,/g)) {
    const words = text.replace(/\([^()]*\)/g, "").match(/\b[A-Za-z_]\w+/g) ?? [];
    const own = words.findLast((word) => !COMMON_TYPE.test(word));
    if (own) return `<…${own}>`;
  }
  return "<…>";
}

/**
 * The text with `_` for all that is in brackets, and for the signs of operators.
 * @param {string} text
 */
function outline(text) {
  // Within other brackets, < and > may be operators.
  const open = { angles: 0, others: 0 };
  const mask = (/** @type {string} */ letter) => {
    const wasInside = open.angles + open.others > 0;
    if ("([{".includes(letter)) open.others += 1;
    else if (")]}".includes(letter) && open.others > 0) open.others -= 1;
    else if (letter === "<" && open.others === 0) open.angles += 1;
    else if (letter === ">" && open.others === 0 && open.angles > 0) open.angles -= 1;
    return wasInside && open.angles + open.others > 0 ? "_" : letter;
  };
  return text.replace(OPERATOR, (signs) => "_".repeat(signs.length)).replace(/./gs, mask);
}

/**
 * @param {string} text
 * @param {RegExp} separators
 */
function splitOutsideBrackets(text, separators) {
  const parts = [];
  let start = 0;
  for (const { 0: separator, index } of outline(text).matchAll(separators)) {
    parts.push({ text: text.slice(start, index), separator });
    start = index + separator.length;
  }
  return [...parts, { text: text.slice(start), separator: "" }];
}
