"""usage: REGIONS TRIALS. Weighs resources by DASHING's method, in NumPy and SciPy.

REGIONS is the output of `counters --json`, from which it takes the counters, the loss and the resources' names.
"""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
from scipy.optimize import nnls


def importance(region: dict[str, Any], trials: int) -> dict[str, float]:
    loss, chance = np.array(region["efficiency_loss"]), np.random.default_rng(1)
    columns = np.array([counter["values"] for counter in region["counters"]]).T
    columns = columns - columns.min(axis=0)
    columns /= np.maximum(np.linalg.norm(columns, axis=0), 1e-300)
    mean = np.zeros(columns.shape[1])
    for _ in range(trials):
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
        mean += weights / trials
    members = {name: [name in counter["resources"] for counter in region["counters"]] for name in region["importance"]}
    errors = {name: np.linalg.norm(loss - columns @ (mean * own)) for name, own in members.items() if any(own)}
    return {name: max(0, float(1 - error / np.linalg.norm(loss))) for name, error in errors.items()}


regions = json.loads(Path(sys.argv[1]).read_text())["regions"]
print(json.dumps([importance(region, int(sys.argv[2])) for region in regions]))
