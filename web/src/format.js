// Numbers and names as people read them.

/** @param {number} number */
export const count = (number) => number.toLocaleString("en-US");

/**
 * @param {number} number
 * @param {string} noun
 * @param {string} [plural]
 */
export const counted = (number, noun, plural = `${noun}s`) => `${count(number)} ${number === 1 ? noun : plural}`;

/** @param {number} share */
export const percent = (share) => `${(100 * share).toFixed(share < 0.0995 ? 1 : 0)}%`;

/** @param {number} number */
const rounded = (number) => (Math.abs(number) >= 99.95 ? number.toFixed(0) : number.toPrecision(3));

/**
 * The unit that suits a time.
 * @param {number} seconds
 * @returns {[number, string]}
 */
export function unitOf(seconds) {
  /** @type {[number, string][]} */
  const units = [
    [1, "s"],
    [1e-3, "ms"],
    [1e-6, "µs"],
  ];
  return units.find(([unit]) => Math.abs(seconds) >= 0.9995 * unit) ?? [1e-9, "ns"];
}

/** @param {number | null} seconds */
export function duration(seconds) {
  if (seconds == null) return "";
  const [unit, name] = unitOf(seconds);
  // Less than a picosecond is left over from rounding.
  return Math.abs(seconds) < 1e-12 ? "0" : `${rounded(seconds / unit)} ${name}`;
}

/** @param {number | null} bytes */
export function size(bytes) {
  if (bytes == null) return "";
  const power = Math.min(4, Math.floor(Math.log10(Math.max(1, bytes)) / 3));
  return power ? `${rounded(bytes / 1000 ** power)} ${" kMGT"[power]}B` : `${bytes} B`;
}

/**
 * A name without TAU's source location. If it is long, a path or a C++ name keeps its end, and any other both ends.
 * @param {string} name
 * @param {number} [most]
 */
export function shorten(name, most = 48) {
  const bare = name.split(" [{")[0].trimEnd();
  if ([...bare].length <= most) return bare;
  const qualified = bare.match(/^[^ (]*(\/|::)[^ (]*(?=$|\()/)?.[0];
  const letters = [...(qualified ?? bare)];
  if (letters.length <= most) return letters.join("");
  const tail = qualified ? most - 1 : Math.floor(most / 3);
  return `${letters.slice(0, most - tail - 1).join("")}…${letters.slice(letters.length - tail).join("")}`;
}

/** @param {{count: number, severity: number, time_lost?: number | null}} sums */
export function describeSums(sums) {
  const lost = sums.time_lost == null ? "" : `, ${duration(sums.time_lost)} more than usual`;
  return `${counted(sums.count, "anomaly", "anomalies")}: ${duration(sums.severity)}${lost}`;
}
