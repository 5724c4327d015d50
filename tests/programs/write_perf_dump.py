"""Writes tests/formats/perf-dump with h5py: two jobs, whose values tests/cli/dashing_hdf5.rs knows.

usage: write_perf_dump.py FOLDER
"""

import gzip
import io
import sys
from pathlib import Path

import h5py
import numpy as np

REGIONS = {"solve": 3, "halo": 1}
# For each counter: its job, its type, and how it is stored. Job 0 is as perf-dump writes.
COUNTERS = {
    "PAPI_L1_DCM": (0, "<i8", {}),
    "PAPI_L2_DCM": (1, ">i4", {"compression": "gzip", "shuffle": True, "fletcher32": True}),
    "PAPI_L3_TCM": (1, "<u2", {"chunks": None, "maxshape": None}),
    "PAPI_TLB_DM": (1, ">f4", {"maxshape": None}),
}


def store(group: h5py.Group, name: str, rows: list[list[float]], kind: str, options: dict[str, object]) -> None:
    values = np.array([[[*row, 0]] for row in rows], dtype=kind)
    layout = {"chunks": (len(rows), 1, 1), "maxshape": (len(rows), 1, None)}
    group.create_dataset(name, data=values, **(layout | options))


def runtime(procs: int, rank: int, step: int) -> float:
    return (8 / procs + procs) * (2 if rank == procs - 1 else 1) * (1 + step)


def count(index: int, procs: int, rank: int, step: int) -> float:
    return (-1 if index == 1 else 1) * (10 * procs**index * (rank + 1) + step)


for job, version in enumerate(["earliest", "latest"]):
    for procs in (1, 2, 4):
        content = io.BytesIO()
        with h5py.File(content, "w", libver=version) as file:
            for region, weight in REGIONS.items():
                group = file.create_group(region)
                times = [[weight * runtime(procs, rank, step) for step in range(2 + job)] for rank in range(procs)]
                store(group, "Runtime", times, "<>"[job] + "f8", {})
                for index, (name, (owner, kind, options)) in enumerate(COUNTERS.items()):
                    if owner == job:
                        rows = [[count(index, procs, rank, step) for step in range(2)] for rank in range(procs)]
                        store(group, name, rows, kind, options)
        path = Path(sys.argv[1], f"{job:02}", f"perf-dump.{procs}.h5.gz")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(gzip.compress(content.getvalue(), mtime=0))
