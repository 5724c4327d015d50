"""Checks many programs, and prints the share that passes each check."""

import argparse
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from .c_source import c_source
from .checks import BASIC, VARIANTS, Trial, judge
from .program import SOURCE_FILE
from .truth import PATTERNS, all_calls

SEEDS_SHOWN = 8


def main():
    parser = argparse.ArgumentParser(prog="simulated", description=__doc__)
    parser.add_argument("--programs", type=int, default=300)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--every-variant", action="store_true", help="check all variants of each, not one")
    parser.add_argument("--show", type=int, metavar="SEED", help="keep this program in DIR, and print its complaints")
    parser.add_argument("-o", dest="folder", type=Path, metavar="DIR", default=Path("simulated"))
    options = parser.parse_args()
    if options.show is not None:
        show(options.show, options.folder)
        return 0
    seeds = range(options.first_seed, options.first_seed + options.programs)
    with ProcessPoolExecutor() as pool:
        verdicts = list(pool.map(partial(judge, every_variant=options.every_variant), seeds, chunksize=10))
    report(verdicts)
    return any(complaints for verdict in verdicts for complaints in verdict.complaints.values())


def report(verdicts):
    for name in BASIC | VARIANTS:
        checked = [verdict for verdict in verdicts if name in verdict.complaints]
        failed = [verdict.seed for verdict in checked if verdict.complaints[name]]
        if checked:
            seeds = f"  fails for the seeds {failed[:SEEDS_SHOWN]}" if failed else ""
            passed = len(checked) - len(failed)
            print(f"{name:15}{passed:6} of{len(checked):6}{passed / len(checked):9.2%}{seeds}")
    counts = Counter(pattern for verdict in verdicts for pattern in verdict.patterns)
    print("programs with each pattern:", ", ".join(f"{pattern} {counts[pattern]}" for pattern in PATTERNS))


def show(seed, folder):
    folder.mkdir()
    trial = Trial(seed, folder)
    (folder / SOURCE_FILE).write_text(c_source(trial.program))
    with (folder / "calls.txt").open("w") as table:
        for call in sorted(all_calls(trial.threads), key=lambda own: own.start):
            waits = "".join(f" {wait.pattern} {wait.time}" for wait in trial.waits if wait.call is call)
            print(f"{call.start}-{call.end} rank {call.rank} line {call.statement.line} {call.name}{waits}", file=table)
    for name, complaints in judge(seed, every_variant=True).complaints.items():
        for complaint in complaints:
            print(f"{name}: {complaint}")


sys.exit(main())
