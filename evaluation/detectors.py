"""Compares the four detectors on traces with planted delays. Fails if `robust` misses its targets."""

import argparse
import csv
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from benchmarks.measure import PROJECT, build, print_table
from evaluation.planted import SHAPES, Shape, Trace, delayed, key, made_up, read_tau

DETECTORS = ("robust", "sstd", "hbos", "copod")
SHARES = (0.001, 0.01, 0.02, 0.03, 0.05, 0.1, 0.2)


@dataclass
class Score:
    """Counts of calls."""

    found: int = 0
    planted: int = 0
    false_alarms: int = 0
    untouched: int = 0

    @property
    def precision(self) -> float:
        return self.found / max(1, self.found + self.false_alarms)

    @property
    def recall(self) -> float:
        return self.found / self.planted

    @property
    def alarm_rate(self) -> float:
        return self.false_alarms / self.untouched


def score(
    ranklens: Path, traces: Iterable[Trace], detectors: Iterable[str] = DETECTORS, *, wrappers: bool = False
) -> dict[str, Score]:
    """With `wrappers`, half of the calls only stand for a path and take no time, so they are not counted."""
    scores = {detector: Score() for detector in detectors}
    with tempfile.NamedTemporaryFile() as file:
        for trace in traces:
            trace.write(Path(file.name))
            for detector, total in scores.items():
                listed = subprocess.check_output(
                    [ranklens, "anomalies", "--list", "--detector", detector, file.name], text=True
                )
                rows = (row for row in csv.DictReader(listed.splitlines()) if not wrappers or row["function"] == "work")
                flagged = [key(row["container"], row["function"], float(row["start"])) for row in rows]
                found = len(trace.planted.intersection(flagged))
                total.found += found
                total.planted += len(trace.planted)
                total.false_alarms += len(flagged) - found
                total.untouched += trace.calls // (2 if wrappers else 1) - len(trace.planted)
    return scores


def at_share(ranklens: Path, shape: Shape, share: float, seeds: int) -> Score:
    """The smallest share needs more traces, to have enough slow calls."""
    traces = (made_up(shape, share, seed) for seed in range(max(seeds, round(0.005 / share))))
    return score(ranklens, traces, ["robust"], wrappers=True)["robust"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    tau = sorted((PROJECT.parent / "shared/corpus/paje").glob("tau-*.trace"))
    parser.add_argument("traces", nargs="*", type=Path, default=tau, help="real Paje traces of nested calls")
    parser.add_argument("--seeds", type=int, default=5)
    arguments = parser.parse_args()
    ranklens, seeds, missed, rows = build(), range(arguments.seeds), [], []

    for name, shape in SHAPES.items():
        planted, clean = (
            score(ranklens, (made_up(shape, share, seed) for seed in seeds), wrappers=True) for share in (0.005, 0)
        )
        rows.append(
            [
                name,
                *(
                    f"{planted[d].precision:.2f} / {planted[d].recall:.2f} / {clean[d].alarm_rate:.2%}"
                    for d in DETECTORS
                ),
            ]
        )
        if min(planted["robust"].precision, planted["robust"].recall) < 0.95 or clean["robust"].alarm_rate > 0.001:
            missed.append(name)
    print_table(["precision / recall / flagged when clean", *DETECTORS], rows)

    rows = []
    for name, shape in SHAPES.items():
        found = [at_share(ranklens, shape, share, arguments.seeds) for share in SHARES]
        rows.append([name, *(f"{own.precision:.2f} / {own.recall:.2f}" for own in found)])
        if any(min(own.precision, own.recall) < 0.95 for own in found):
            missed.append(name)
    print_table(
        ["robust's precision / recall, by the share of slow calls", *(f"{share:.1%}" for share in SHARES)], rows
    )

    rows = []
    for path in arguments.traces:
        real = read_tau(path)
        scores = score(ranklens, (delayed(real, seed) for seed in seeds))
        rows.append([path.name, *(f"{scores[d].recall:.2f} / {scores[d].alarm_rate:.2%}" for d in DETECTORS)])
        if scores["robust"].recall < 0.95:
            missed.append(path.name)
    print_table(["recall / untouched calls flagged", *DETECTORS], rows)
    if missed:
        sys.exit(f"robust missed its targets on: {', '.join(missed)}")


if __name__ == "__main__":
    main()
