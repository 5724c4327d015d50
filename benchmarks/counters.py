"""Times `ranklens counters` beside the same method in NumPy and SciPy. Also takes the arguments of that command."""

import math
import sys

from benchmarks.measure import PROJECT, Bench, Command, Match, answer, flags, output, progress, python_peer, set_up

TRIALS = 2500
# Each side draws its own trials, so they agree only within a noise that falls as the root of their number.
GAP_OF_ONE_TRIAL = 2.5


def importance(bench: Bench, arguments: Command) -> Match:
    trials, regions = bench.scaled(TRIALS), bench.scratch / "regions.json"
    ours: Command = [bench.ranklens, "counters", "--json", f"--trials={trials}", *arguments]
    theirs: Command = [*python_peer("weigh_resources", "scipy"), regions, str(trials)]
    regions.write_text(output(ours))

    def check() -> None:
        pairs = zip(answer(ours)["regions"], answer(theirs), strict=True)
        gap = max(abs(region["importance"][name] - score) for region, scores in pairs for name, score in scores.items())
        progress(f"  the largest gap in importance is {gap:.3f}")
        if gap > GAP_OF_ONE_TRIAL / math.sqrt(trials):
            sys.exit("the answers differ on importance")

    return Match(f"`counters` with {trials:,} trials", "NumPy and SciPy", ours, theirs, check)


def main() -> None:
    arguments, of_counters = flags(__doc__).parse_known_args()
    with set_up(arguments) as bench:
        bench.print_ratios([importance(bench, of_counters or [PROJECT / "examples/counters.csv"])])


if __name__ == "__main__":
    main()
