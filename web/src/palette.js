// Colours that readers with any kind of colour blindness can tell apart.

/** Okabe and Ito's, then some of Paul Tol's. Red is kept for anomalies. */
export const SERIES = [
  "#0072b2",
  "#e69f00",
  "#009e73",
  "#cc79a7",
  "#56b4e9",
  "#f0e442",
  "#882255",
  "#999933",
  "#6f63bb",
  "#44aa99",
];

/** Okabe and Ito's vermilion and blue, for the two ends of a scale. */
export const [SLOWER, FASTER] = ["#d55e00", SERIES[0]];

/** @param {number} index */
export const series = (index) => SERIES[index % SERIES.length];

/** The colours of the current theme. */
export function theme() {
  const style = getComputedStyle(document.documentElement);
  const [card, ink, faint, line, accent, wash, alert] = ["card", "ink", "faint", "line", "accent", "wash", "alert"].map(
    (name) => style.getPropertyValue(`--${name}`),
  );
  return { card, ink, faint, line, accent, wash, alert, isDark: document.documentElement.dataset.theme === "dark" };
}

/** @param {string} colour such as #0072b2 */
const channels = (colour) => [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));

/**
 * @param {string} colour
 * @param {string} other
 * @param {number} share of the other
 */
export function mix(colour, other, share) {
  const mixed = channels(colour).map((channel, at) => Math.round(channel * (1 - share) + channels(other)[at] * share));
  return `#${mixed.map((channel) => channel.toString(16).padStart(2, "0")).join("")}`;
}

/**
 * Black or white, whichever can be read on a colour.
 * @param {string} colour
 */
export function inkOn(colour) {
  const [red, green, blue] = channels(colour);
  return 0.3 * red + 0.59 * green + 0.11 * blue > 140 ? "#111111" : "#ffffff";
}

/**
 * Gives the first names the series' colours, and every other name a pale one of its own.
 * @param {string[]} first
 * @returns {(name: string) => string}
 */
export function colourer(first) {
  const colours = new Map(first.slice(0, SERIES.length).map((name, index) => [name, SERIES[index]]));
  const grey = theme().isDark ? "#3a4350" : "#e4e7ec";
  return (name) => {
    if (!colours.has(name)) {
      const hash = [...name].reduce((sum, letter) => (sum * 31 + letter.charCodeAt(0)) % 9973, 7);
      colours.set(name, mix(series(hash), grey, 0.5 + (hash % 3) / 10));
    }
    return colours.get(name) ?? grey;
  };
}

/** A scale for heat maps, in which more stands out more from the page. */
export function heat() {
  const stops = theme().isDark
    ? ["#2b3a67", "#31688e", "#21918c", "#5ec962", "#fde725"]
    : ["#fbe9a7", "#8fd0b0", "#35a2c0", "#225ea8", "#111d58"];
  return stops.map((colour, index) => [index / (stops.length - 1), colour]);
}
