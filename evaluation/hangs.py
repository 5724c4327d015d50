"""Plants a hang in seeded random programs, and counts how often `summary` names its kind and its culprits."""

import argparse
import json
import random
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.inputs.mpi import compiled, mpirun
from benchmarks.measure import PROJECT, build, print_table

# Each fault of stuck.c, with what happens, its kind, and whether the second rank is to blame too.
FAULTS = {
    "cycle": ("two ranks receive from each other", "deadlock", True),
    "listeners": ("the same, beside threads that listen", "deadlock", True),
    "sends": ("two ranks send much to each other", "deadlock", True),
    "crossed": ("one is in the barrier of another communicator", "deadlock", False),
    "tag": ("a send has another tag", "mismatch", True),
    "communicator": ("a send is in another communicator", "mismatch", True),
    "collective": ("one calls another collective", "mismatch", False),
    "root": ("one names another root", "mismatch", False),
    "skip": ("one skips a send", "absent", False),
    "gather": ("one skips its send to a wildcard", "absent", False),
    "end": ("one ends early", "absent", False),
    "away": ("one never comes back to MPI", "absent", False),
    "any": ("the same, while a wildcard waits", "absent", False),
    "slow": ("no hang: one is slow in every step", None, False),
    "busy": ("no hang: all work between their polls", None, False),
}
SECONDS = 2.5


def is_right(ranklens: Path, folder: Path, fault: str, seed: int) -> bool:
    chance, mpi = random.Random(seed), ("openmpi", "mpich")[seed % 2]
    ranks = chance.randint(3, 5)
    first, second = chance.sample(range(ranks), 2)
    job = [*mpirun(ranks, mpi), str(folder / mpi / "stuck"), str(seed), fault, str(first), str(second)]
    record = [str(ranklens), "record", "--force", "-o", str(folder / f"run-{seed}"), "--"]
    subprocess.run([*record, "timeout", str(SECONDS), *job], capture_output=True, check=False)
    hang = json.loads(
        subprocess.run([ranklens, "summary", "--json", folder / f"run-{seed}"], capture_output=True, check=True).stdout
    )["hang"]
    _, kind, blames_both = FAULTS[fault]
    truth = kind and (kind, sorted([first, second]) if blames_both else [first])
    found = hang and (hang["kind"], hang["culprits"])
    if found != truth:
        print(f"{' '.join(job)}: {found}, not {truth}", file=sys.stderr)
    return bool(found == truth)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=4, help="for each fault")
    seeds, ranklens, right = parser.parse_args().seeds, build(), Counter[str]()
    with tempfile.TemporaryDirectory() as name:
        for mpi in ("openmpi", "mpich"):
            (Path(name) / mpi).mkdir()
            compiled(PROJECT / "tests/programs/stuck.c", Path(name) / mpi, mpi)
        for seed, fault in enumerate(fault for fault in FAULTS for _ in range(seeds)):
            right[fault] += is_right(ranklens, Path(name), fault, seed)
    print_table(
        ["fault", "kind", "right"],
        [[what, kind or "none", f"{right[fault]} of {seeds}"] for fault, (what, kind, _) in FAULTS.items()],
    )
    sys.exit(right.total() < seeds * len(FAULTS))


if __name__ == "__main__":
    main()
