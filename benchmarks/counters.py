"""Times `ranklens counters` beside the same method in NumPy and SciPy. Takes the flags of that command."""

import json
import subprocess
import sys
import time
from typing import Any

import numpy as np
from scipy.optimize import nnls

from benchmarks.measure import Command, best, build, print_table

TRIALS = 2500


def importance(region: dict[str, Any]) -> dict[str, float]:
    loss, chance = np.array(region["efficiency_loss"]), np.random.default_rng(1)
    columns = np.array([counter["values"] for counter in region["counters"]]).T
    columns = columns - columns.min(axis=0)
    columns /= np.maximum(np.linalg.norm(columns, axis=0), 1e-300)
    mean = np.zeros(columns.shape[1])
    for _ in range(TRIALS):
        residual, drawn, weights = loss, [], np.zeros_like(mean)
        for _ in range(15):
            likeness = np.abs(residual @ columns)
            top = np.argpartition(likeness, -3)[-3:]
            odds = np.cumsum(likeness[top])
            drawn.append(top[np.searchsorted(odds, chance.random() * odds[-1])])
            fit = nnls(columns[:, drawn], loss)[0]
            weights[drawn], residual = fit, loss - columns[:, drawn] @ fit
            if abs(residual.sum()) < 1e-8:
                break
        mean += weights / TRIALS
    members = {name: [name in counter["resources"] for counter in region["counters"]] for name in region["importance"]}
    errors = {name: np.linalg.norm(loss - columns @ (mean * own)) for name, own in members.items() if any(own)}
    return {name: max(0, float(1 - error / np.linalg.norm(loss))) for name, error in errors.items()}


def main() -> None:
    command: Command = [build(), "counters", "--json", *(sys.argv[1:] or ["examples/counters.csv"])]
    regions, ours = json.loads(subprocess.check_output(command))["regions"], best({"": command}, 5)[""]
    began = time.perf_counter()
    gap = max(abs(own["importance"][name] - score) for own in regions for name, score in importance(own).items())
    theirs = time.perf_counter() - began
    row = [len(regions), f"{theirs:.1f} s", ours, f"{theirs / ours.seconds:.0f}", f"{gap:.3f}"]
    print_table(["regions", "NumPy and SciPy", "`counters`", "ratio", "largest gap in importance"], [row])


if __name__ == "__main__":
    main()
