// The words that the page cannot do without, each explained in a sentence or two.

/** @type {Record<string, string>} */
export const GLOSSARY = {
  anomaly: "A call that took abnormally long.",
  severity: "The summed exclusive time of the anomalies: the time in those calls themselves, without what they call.",
  score:
    "How unusual the detector found this call; more is more unusual. " +
    "For the default detector it is the call's time over the limit from which a call is an anomaly.",
  "time lost": "The exclusive time that these calls took beyond what is usual for them.",
  usual:
    "What such a call normally takes: the median of its call path near that time, " +
    "or for Chimbuko's detectors the middle of their model.",
  bin: "Anomalies of like severity: a tenth of the largest severity, named by its upper end, or a power of ten.",
  CS: "CS1, CS2 and so on name call paths (call stacks), the most severe first.",
  A: "A1, A2 and so on name single anomalies. “ranklens anomalies --anomaly” takes the same names.",
  exclusive: "The time in a call itself, without the calls that it makes.",
  inclusive: "The time from the start of a call to its end, with the calls that it makes.",
  self: "The sampled time in which this was the innermost function.",
  own: "The sampled time in this code itself and in the system libraries that it calls, such as the C library.",
  total: "The sampled time with all that it calls. Recursion counts once.",
  blocked: "Off the processor, as in a sleep, a write or a lock.",
  "critical path": "The chain of work and messages that decided how long the run took.",
  "one-sided": "Puts and gets. The data of a get goes from its target to its origin.",
  importance: "The share of a region's loss of efficiency that a resource or a counter explains, from 0 to 1.",
  "efficiency loss": "The share of the time of all processes that is extra, against the smallest configuration.",
  likeness: "How alike the counters of one resource scale in two regions. 1 is alike, and there is no lower bound.",
};
